"""Frozen models on disk."""

from pathlib import Path

from streamdetect.adapters.disk import write_whole
from streamdetect.domain.errors import UsageError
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
    write_whole(path, model.content)
