import contextlib
import os

import pytest

from tests.broker import ADDRESS_VARIABLE, LocalBroker, NoBrokerError, named_or_fresh_broker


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
