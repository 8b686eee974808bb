import contextlib
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest
from hypothesis import HealthCheck, settings

from streamdetect.config import Config
from streamdetect.engine.core import compile_kernels
from tests.broker import ADDRESS_VARIABLE, LocalBroker, NoBrokerError, named_or_fresh_broker

CLIENTS = ("kafka-python", "confluent")
_ON_BOTH_CLIENTS = ("test_port.py", "test_reader.py", "test_an_open_transaction", "-as it is")
_SLOWEST = ("tests/daemon/test_crashes.py", "tests/test_install.py", "tests/tadgan", "tests/connections")
_NOT_QUICK = (
    # They need a broker, a browser, another server or PyTorch.
    *(f"tests/{name}" for name in ("connections", "daemon", "monitoring", "page", "prometheus")),
    *("test_daemon.py", "test_install.py", "test_benchmarks.py", "test_classifier.py", "tadgan"),
    # They compile the kernels again.
    *("test_compilation.py", "test_released_state.py", "test_upgrade.py", "of_a_new_shape", "changed2"),
    # They run many cases.
    *("test_behaviours.py", "test_fuzz.py", "test_shards.py", "the_costliest_messages", "test_stdout.py"),
)

# Tests share the cores, so how long one takes says nothing.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Before pytest-xdist starts its workers: one broker for them all, and the kernels in the cache."""
    config = session.config
    if not config.pluginmanager.has_plugin("dsession"):
        return
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # PyTorch's idle threads would spin.
    if config.getoption("quick"):
        compile_kernels(Config())
        return
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    with ThreadPoolExecutor(1) as beside:
        starting = beside.submit(stack.enter_context, named_or_fresh_broker())
        import_module("tests.daemon.warm")
    with contextlib.suppress(NoBrokerError):  # The tests that need one will say so.
        os.environ[ADDRESS_VARIABLE] = starting.result()


def pytest_addoption(parser):
    parser.addoption("--both-clients", action="store_true", help="run every daemon test on each Kafka client")
    parser.addoption("--quick", action="store_true", help="leave out slow tests and those with a server")


def pytest_ignore_collect(collection_path, config):
    path = os.path.relpath(collection_path, config.rootpath)  # The checkout's own name must not count.
    return (config.getoption("quick") and any(name in path for name in _NOT_QUICK)) or None


def _one_client_each(items):
    """The clients take turns on the tests that start daemons, which are most of the suite's time."""
    alike = defaultdict(list)
    for item in items:
        if "site_on" in item.fixturenames and not any(name in item.nodeid for name in _ON_BOTH_CLIENTS):
            others = {key: repr(value) for key, value in item.callspec.params.items() if key != "client"}
            alike[item.originalname, *sorted(others.items())].append(item)
    left_out = {
        item for n, same in enumerate(alike.values()) for item in same if item is not same[n % len(same)]
    }
    return [item for item in items if item not in left_out]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Daemon tests mostly wait, so workers take them singly. Other modules stay whole, for their fixtures."""
    if not config.getoption("both_clients"):
        items[:] = _one_client_each(items)
    if config.getoption("quick"):
        items[:] = [item for item in items if not any(name in item.nodeid for name in _NOT_QUICK)]
    if not hasattr(config, "workerinput"):
        return
    for item in items:
        if shared := {"model_path", "release"} & {*item.fixturenames}:  # Each worker would build it again.
            item.add_marker(pytest.mark.xdist_group(min(shared)))
        elif "site_on" not in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(item.module.__name__))
    items.sort(key=lambda item: not item.nodeid.startswith(_SLOWEST))


@pytest.fixture(params=CLIENTS)
def client(request):
    """`kafka.client`. A test that has no use for both names one: `parametrize("client", ["confluent"])`."""
    return request.param


@contextlib.contextmanager
def _required(starting, alternatives=""):
    with contextlib.ExitStack() as stack:
        try:
            started = stack.enter_context(starting)
        except NoBrokerError as error:
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"NO KAFKA BROKER, so the daemon is untested: {alternatives}{error}")
        yield started


@pytest.fixture(scope="session")
def broker():
    """The address of a real broker that all tests share, so each must use its own topic and group names."""
    alternatives = f"{ADDRESS_VARIABLE} is not set, Docker is not running, and "
    with _required(named_or_fresh_broker(), alternatives) as address:
        yield address


@pytest.fixture(scope="module")
def start_broker():
    """Starts a LocalBroker with the given arguments, for tests that restart it or need other settings."""
    with contextlib.ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(_required(LocalBroker(*args, **kwargs)))
