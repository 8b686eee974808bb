"""Frozen models on disk."""

from functools import cache
from pathlib import Path

from streamdetect.config import Config
from streamdetect.config.rules import Rule
from streamdetect.config.tadgan import TadganConfig
from streamdetect.disk import write_whole
from streamdetect.tadgan.frozen import MAX_BYTES, FrozenModel, open_model
from streamdetect.types.errors import UsageError


def load_model(path: Path | str) -> FrozenModel:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES)
    except OSError as error:
        raise UsageError(
            f"cannot read the model {path}: {error.strerror}; check the path, or run `streamdetect train`"
        ) from None
    return open_model(content, str(path))


def read_model(config: Config) -> None:
    """Attach the frozen models that the config names, reading each file once."""
    load = cache(load_model)
    sections: list[TadganConfig | Rule] = [config.detector.tadgan, *config.rules]
    for section in sections:
        if section.model:
            section.attach(load(section.model).content)


def save_model(model: FrozenModel, path: Path | str) -> None:
    write_whole(path, model.content)
