"""Files that are written whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from shutil import copymode

from streamdetect.types.errors import StreamdetectError


def write_whole(path: Path | str, content: bytes) -> None:
    """A reader finds the old content or the new, never a part; also after a crash."""
    target = Path(os.path.realpath(Path(path).expanduser()))  # A link stays a link.
    draft = target.parent / f".{target.name}.{token_hex(4)}"
    try:
        if target.exists() and not target.is_file():
            raise OSError(0, "It is a folder, a pipe or a device")
        with draft.open("wb") as file:
            if target.exists():
                copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise StreamdetectError(f"cannot write {path}: {error.strerror}; choose another place") from None
    finally:
        with suppress(OSError):
            draft.unlink()
