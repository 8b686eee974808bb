import os
from contextlib import ExitStack, closing

import pytest

from tests.page.browser import Tab, find_chromium, launched


@pytest.fixture(scope="package")
def browser():
    if not find_chromium():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("NO CHROMIUM on the PATH, so the page and the report are untested")
    with launched() as started:
        yield started


@pytest.fixture
def open_tab(browser):
    """Each tab must end with no error on its console, and no request to anywhere else."""
    with ExitStack() as stack:
        yield lambda url, **options: stack.enter_context(closing(Tab(browser, url, **options)))
