"""A failure of standard output, such as a full disk, is an error like any other."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, TextIO

from streamdetect.types.errors import StreamdetectError


class _Checked:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._explained():
            return self._stream.write(text)

    def flush(self) -> None:
        with self._explained():
            self._stream.flush()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with suppress(OSError):  # Or Python would fail again, flushing at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if isinstance(error, BrokenPipeError):
                raise
            raise StreamdetectError(
                f"cannot write to standard output: {error.strerror or 'it is closed'}; send it elsewhere"
            ) from None


@contextmanager
def checked_stdout() -> Iterator[None]:
    # Started with it closed, Python has none. A file that is open for reading fails as that should.
    stream: Any = _Checked(sys.stdout or open(os.devnull))  # noqa: PTH123, SIM115
    with redirect_stdout(stream):
        try:
            yield
        except SystemExit:  # After --help.
            stream.flush()
            raise
        stream.flush()
