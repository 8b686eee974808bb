"""Frozen models on disk."""

from pathlib import Path

from streamdetect.domain.errors import StreamdetectError, UsageError
from streamdetect.scorers.frozen import MAX_BYTES, FrozenModel, open_model


def load_model(path: Path | str) -> FrozenModel:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES)
    except OSError as error:
        raise UsageError(
            f"cannot read the model {path}: {error.strerror}; check the path, or run `streamdetect train`"
        ) from None
    return open_model(content, str(path))


def save_model(model: FrozenModel, path: Path | str) -> None:
    """A daemon that starts meanwhile finds the old model or the new one, never a part."""
    path = Path(path)
    draft = path.with_name(f".{path.name}.{model.checksum[:8].decode()}")
    try:
        draft.write_bytes(model.content)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise StreamdetectError(f"cannot write {path}: {error.strerror}; choose another place") from None
