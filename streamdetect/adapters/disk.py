"""Files that are written whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from streamdetect.domain.errors import StreamdetectError


def write_whole(path: Path | str, content: bytes) -> None:
    """A reader finds the old content or the new, never a part; also after a crash."""
    path = Path(path).expanduser()
    draft = path.parent / f".{path.name}.{token_hex(4)}"
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise StreamdetectError(f"cannot write {path}: {error.strerror}; choose another place") from None
