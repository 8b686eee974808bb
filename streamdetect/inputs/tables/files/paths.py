"""Checks a command's paths before any work starts."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from streamdetect.inputs.tables.files.inputs import STANDARD_INPUT
from streamdetect.types.errors import UsageError


def checked_inputs(paths: Sequence[str]) -> list[str]:
    """The paths, less those that name a file for the second time."""
    distinct: dict[tuple[int, int], str] = {}
    faults = []
    for path in paths:
        try:
            status = _status(path)
        except OSError as error:
            faults.append(f"cannot read {path!r}: {error.strerror}; check the path")
            continue
        if stat.S_ISDIR(status.st_mode):
            faults.append(f"{path!r} is a folder; name the files in it, as in FOLDER/*.csv")
        elif path != STANDARD_INPUT and not os.access(path, os.R_OK):
            faults.append(f"cannot read {path!r}: permission denied; check the file's rights")
        distinct.setdefault((status.st_dev, status.st_ino), path)
    if faults:
        raise UsageError("\n  ".join(faults))
    return list(distinct.values())


def check_output(option: str, output: Path, inputs: Sequence[str], heading: bytes) -> None:
    """An earlier result, known by its `heading`, may be replaced. No other table may."""
    if str(output) == "-":
        raise UsageError(f"{option} needs a file: standard output carries the events")
    if output.is_dir() or not output.parent.is_dir():
        raise UsageError(f"cannot write {option} {output}: name a file in a folder that exists")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise UsageError(f"cannot write {option} {output}: permission denied; choose another place")
    if not output.is_file():
        return
    if any(os.path.samestat(output.stat(), _status(path)) for path in inputs):
        raise UsageError(f"{option} {output} is also an input; choose another name for the output")
    # `--scores *.csv` would otherwise take the first input for the output.
    with output.open("rb") as existing:
        if existing.read(len(heading)) not in (b"", heading):
            raise UsageError(f"{option} {output} holds other data; remove it, or choose another name")


def _status(path: str) -> os.stat_result:
    return os.fstat(0) if path == STANDARD_INPUT else Path(path).stat()
