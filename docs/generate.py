"""Writes config.yaml from the config models. Run it with `make docs`."""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import yaml
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from streamdetect.config import Config
from streamdetect.config.rules import Rule

FILE = Path(__file__).parents[1] / "config.yaml"


def section_of(field: FieldInfo) -> type[BaseModel] | None:
    options = (field.annotation, *get_args(field.annotation))
    return next((kind for kind in options if isinstance(kind, type) and issubclass(kind, BaseModel)), None)


def defaults_of(model: type[BaseModel]) -> dict:
    optional = {name for name, field in model.model_fields.items() if not field.is_required()}
    return model.model_construct().model_dump(mode="json", include=optional)


def written(value: object) -> str:
    """As YAML, on one line."""
    return yaml.safe_dump([value], default_flow_style=True, width=200).strip()[1:-1]


def yaml_lines(model: type[BaseModel], indent: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        if not indent:
            yield ""
        if isinstance(field.default, BaseModel):
            yield f"{indent}{name}:"
            yield from yaml_lines(type(field.default), indent + "  ")
        else:
            yield f"{indent}# {field.description}"
            yield f"{indent}{name}: {written(defaults_of(model)[name])}"
            if entry := section_of(field):
                yield f"{indent}# The keys of {'a rule' if entry is Rule else 'an entry'}:"
                yield from entry_lines(entry, f"{indent}#   ")


def entry_lines(model: type[BaseModel], indent: str) -> Iterator[str]:
    """As comments, since a list that is empty by default has no entry to show them in."""
    for name, field in model.model_fields.items():
        inner = section_of(field)
        default = "" if inner or field.is_required() else f" {written(defaults_of(model)[name])}"
        yield f"{indent}{name}:{default}" + (f"  # {field.description}" if field.description else "")
        if inner:
            yield from entry_lines(inner, indent + "  ")


def text() -> str:
    lines = [
        "# Every key, with its default. Keep only what you change; see docs/config.md.",
        *yaml_lines(Config),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    FILE.write_text(text())
