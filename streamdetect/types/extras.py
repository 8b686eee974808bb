"""Optional libraries, which are imported only when a feature needs them."""

from collections.abc import Iterator
from contextlib import contextmanager

from streamdetect.types.errors import StreamdetectError


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turns a failed import into the command that mends it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise StreamdetectError(
            f"{purpose} needs {error.name}, which is not installed; run: pip install 'streamdetect[{extra}]'"
        ) from None
