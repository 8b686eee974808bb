"""An open file or standard input, and its text in blocks of whole lines."""

import codecs
import gzip
import io
import os
import shlex
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from streamdetect.inputs.formats.limits import MAX_MESSAGE_BYTES
from streamdetect.types.errors import StreamdetectError

OnReject = Callable[[str, str], None]  # A reason, and the place and cause in words.
OnProgress = Callable[[str, int, int], None]  # The work, how much is done, and the total (0 if unknown).
Units = dict[str, tuple[str, ...]]  # What earlier files' columns were read in, by heading.

STANDARD_INPUT = "-"
BLOCK_BYTES = 4 << 20


@dataclass(frozen=True)
class Lines:
    first: int  # The number of the first line.
    text: str  # Each line ends in "\n".


@dataclass
class Input:
    path: str
    raw: io.BufferedReader
    content: io.BufferedReader | gzip.GzipFile
    on_reject: OnReject
    on_progress: OnProgress
    units: Units
    rejects: int = 0
    first_reject: str | None = None

    def __post_init__(self) -> None:
        self.is_stream = self.path == STANDARD_INPUT
        self.title = "standard input" if self.is_stream else as_text(self.path)
        packed = Path("stdin" if self.is_stream else self.title)
        plain = Path(packed.stem) if packed.suffix.lower() == ".gz" else packed
        self.name, self.suffix = plain.stem, plain.suffix.lower()

    def setting(self, key: str, value: str = "") -> str:
        return f"--set {shlex.quote(f'files.{key}={value}')}" if value else f"files.{key}"

    def reject(self, reason: str, line: int, cause: str) -> None:
        self.rejects += 1
        self.first_reject = self.first_reject or f"line {line}: {cause}"
        self.on_reject(reason, f"{self.title}, line {line}: {cause}")

    def error(self, cause_and_fix: str) -> StreamdetectError:
        return StreamdetectError(f"{self.title}: {cause_and_fix}")

    def text(self, encoding: str) -> Iterator[str]:
        """Standard input is handed on as it arrives. Undecodable bytes become lone surrogates."""
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(encoding)("surrogateescape"), True
        )
        read = self.content.read1 if self.is_stream else self.content.read
        size = os.fstat(self.raw.fileno()).st_size if self.raw.seekable() else 0
        while chunk := read(BLOCK_BYTES):
            if size:
                self.on_progress(f"Reading {self.title}", self.raw.tell(), size)
            yield decoder.decode(chunk).removeprefix("\ufeff")
        yield decoder.decode(b"", True)

    def lines(self, chunks: Iterable[str]) -> Iterator[Lines]:
        number, rest, too_long = 1, "", False
        for chunk in chunks:
            text = rest + chunk
            if too_long:
                text = "".join(text.partition("\n")[1:])
                too_long = not text
            end = text.rfind("\n") + 1
            text, rest = text[:end], text[end:]
            if text:
                yield Lines(number, text)
                number += int(
                    np.count_nonzero(np.frombuffer(text.encode(errors="ignore"), "u1") == ord("\n"))
                )
            if len(rest) > MAX_MESSAGE_BYTES:
                self.reject(
                    "line_too_long", number, f"it is over {MAX_MESSAGE_BYTES >> 20} MiB; write a point a line"
                )
                rest, too_long = "", True
        if rest:
            yield Lines(number, rest + "\n")


def as_text(path: str) -> str:
    """A file's name is bytes, which need not be UTF-8 or fit the locale."""
    return os.fsencode(path).decode(errors="backslashreplace")


@contextmanager
def open_input(path: str, on_reject: OnReject, on_progress: OnProgress, units: Units) -> Iterator[Input]:
    """Also turns the failures of reading into their cause and fix."""
    try:
        with ExitStack() as stack:
            stream = (
                sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(Path(path).open("rb"))
            )
            raw = cast(io.BufferedReader, stream)
            content = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            yield Input(path, raw, content, on_reject, on_progress, units)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise StreamdetectError(
            f"{path} is cut short or damaged ({error}); copy or export it again"
        ) from None
    except UnicodeError as error:
        raise StreamdetectError(f"cannot decode {path} ({error}); check files.encoding") from None
    except OSError as error:
        raise StreamdetectError(
            f"cannot read {path}: {error}; check the path, and the room in TMPDIR"
        ) from None
