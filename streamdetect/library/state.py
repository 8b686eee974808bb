"""A detector's settings, and its state as bytes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec

from streamdetect.config import Config
from streamdetect.config.detector import RiverConfig, SeriesConfig
from streamdetect.config.sources import checked, load_config
from streamdetect.engine.core import Engine
from streamdetect.incidents.local import LocalStage
from streamdetect.tadgan.files import read_model
from streamdetect.types.errors import DamagedStateError, UsageError

_SECTIONS = {"detector", "series", "rules", "files"}  # The others can hold secrets, and are never saved.
_KEPT: dict[str, Any] = {**dict.fromkeys(_SECTIONS, True), "input": {"drop_labels"}}


class _Saved(msgspec.Struct, array_like=True):
    settings: bytes  # As JSON.
    checksum: int  # Of `settings`; each part has one too.
    parts: list[bytes]
    incidents: list[bytes] = []


def configure(base: Config | Path | str | None, keywords: Mapping[str, Any]) -> Config:
    if not isinstance(base, Config | Path | str | None):
        raise UsageError("`config` is the path of a config file; give settings as keywords, or as **settings")
    if not isinstance(base, Config):
        base = load_config(Path(base).expanduser() if base else None, {}, [])
    tree = base.model_dump(include=_KEPT)
    river = tree["detector"]["river"]
    if isinstance(new := keywords.get("river"), Mapping) and new.get("model") not in (None, river["model"]):
        river |= RiverConfig().model_dump(include=set(base.detector.river.parameters))  # The old model's.
    for key, value in keywords.items():
        section = "series" if key in SeriesConfig.model_fields else "detector"
        tree = _merged(tree, {key: value} if key in _KEPT else {section: {key: value}})
    config = checked(Config, tree)
    read_model(config)
    return config


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return new
    return {**old, **{key: _merged(old.get(key), value) for key, value in new.items()}}


def encode(engine: Engine, stage: LocalStage | None) -> bytes:
    settings = msgspec.json.encode(engine.config.model_dump(mode="json", include=_KEPT))
    return msgspec.msgpack.encode(
        _Saved(settings, crc32(settings), engine.snapshot(), stage.save() if stage else [])
    )


def decode(content: bytes, incidents: bool) -> tuple[Engine, LocalStage | None]:
    try:
        saved = msgspec.msgpack.decode(content, type=_Saved)
    except msgspec.MsgspecError:
        saved = None
    if not saved or crc32(saved.settings) != saved.checksum:
        raise DamagedStateError(
            "this is damaged, or was not saved by a Detector; use a backup, or start afresh"
        )
    engine = Engine.restore(configure(None, msgspec.json.decode(saved.settings)), saved.parts)
    return engine, LocalStage(engine, saved=saved.incidents) if incidents else None


def read(path: Path | str) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read the state {path}: {error.strerror}; check the path") from None
