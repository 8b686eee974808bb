"""Writes config.yaml and docs/config.md from the config models. Run it with `make docs`."""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import yaml
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from streamdetect.config import Config

ROOT = Path(__file__).parents[1]

INTRODUCTION = """\
# Config

Later wins: the defaults, `--config FILE`, the environment, `--set key=value`. Options follow the command.

```sh
export STREAMDETECT_KAFKA__BOOTSTRAP_SERVERS=kafka:9092
streamdetect run --config config.yaml --set input.topic=cpu,net
```

In the environment, `__` stands for the dot. Durations are written `90s`, `15m`, `2h` or `7d`. An unknown key
is an error that suggests the nearest one. [config.yaml](../config.yaml) holds the defaults, and
[rules.md](rules.md) has examples of `rules`. `make docs` writes this page from the models.
"""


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


def table_rows(model: type[BaseModel], prefix: str) -> Iterator[str]:
    for name, field in model.model_fields.items():
        if field.description:
            default = defaults_of(model).get(name)
            shown = (
                "required"
                if field.is_required()
                else ""
                if default in (None, [], {})
                else f"`{written(default)}`"
            )
            yield f"| `{prefix}{name}` | {shown} | {field.description} |"
        if inner := section_of(field):
            yield from table_rows(inner, f"{prefix}{name}.")


def pages() -> dict[Path, str]:
    reference = [INTRODUCTION]
    for name, field in Config.model_fields.items():
        rows = table_rows(section_of(field), "")
        reference += [f"## {name}\n", "| Key | Default | Meaning |\n|---|---|---|", *rows, ""]
    defaults = [
        "# The defaults. Keep only what you change; docs/config.md describes each key.",
        *yaml_lines(Config),
    ]
    return {
        ROOT / "config.yaml": "\n".join(defaults) + "\n",
        ROOT / "docs" / "config.md": "\n".join(reference),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
