"""`--report`: checks its path, and writes the whole file or none of it."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from streamdetect.disk import write_whole
from streamdetect.inputs.tables.files.paths import check_output
from streamdetect.outputs.page.document import HEADING
from streamdetect.outputs.terminal import printable
from streamdetect.types.errors import StreamdetectError, UsageError


def check_report(path: Path, inputs: Sequence[str], scores: Path | None) -> None:
    try:
        check_output("--report", path, inputs, HEADING)
        if scores and os.path.realpath(scores) == os.path.realpath(path):
            raise UsageError(f"--report and --scores both name {path}; give each a file of its own")
        if not _is_stream(path):
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
    except OSError as error:
        raise UsageError(f"cannot write --report {path}: {error.strerror}; choose another place") from None


def save_report(content: bytes, path: Path) -> None:
    try:
        if _is_stream(path):
            path.write_bytes(content)
        else:
            write_whole(path, content)
    except OSError as error:
        raise StreamdetectError(f"cannot write {path}: {error.strerror}; choose another place") from None
    print(f"Wrote the report to {printable(str(path))}.", file=sys.stderr)


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()
