import contextlib
from importlib import import_module

import pytest

from tests.daemon.sites import Site


@pytest.fixture(scope="session", autouse=True)
def _kernels():
    """Fill the cache, so that daemons do not compile side by side."""
    import_module("tests.daemon.warm")


@pytest.fixture
def site_on(tmp_path, client):
    sites = []

    with contextlib.ExitStack() as stack:

        def open_site(address):
            sites.append(stack.enter_context(contextlib.closing(Site(address, tmp_path, client=client))))
            return sites[-1]

        yield open_site
    logs = [process.log for site in sites for process in site.processes]
    print(*logs, sep="\n--- next process\n")
    assert not any("Traceback" in log for log in logs)


@pytest.fixture
def site(site_on, broker):
    return site_on(broker)
