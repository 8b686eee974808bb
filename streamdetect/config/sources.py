"""Builds the config from its sources. Later wins: defaults, file, environment, --set."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from streamdetect.config import Config
from streamdetect.types.errors import UsageError

_PREFIX = "STREAMDETECT_"
_Model = TypeVar("_Model", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Leaves values as typed, for the models to convert, and refuses a repeated key.

    PyYAML would read `no` as false, `0123` as 83 and `22:00` as 1320, and drop the first of two keys.
    """

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} stands twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_config(path: Path | None, environment: Mapping[str, str], assignments: Sequence[str]) -> Config:
    tree = _read_file(path) if path else {}
    for name, text in sorted(environment.items()):
        key = name.removeprefix(_PREFIX).lower()
        # Kubernetes sets STREAMDETECT_PORT and the like for a Service of that name.
        if name.startswith(_PREFIX) and ("__" in key or key in Config.model_fields):
            _assign(tree, key.replace("__", "."), text)
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set {key} has no value; write it as --set key=value")
        _assign(tree, key.strip(), text)
    return checked(Config, tree)


def checked(kind: type[_Model], tree: Mapping[str, Any]) -> _Model:
    try:
        return kind.model_validate(tree)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem, kind) for problem in error.errors())
        raise UsageError("the config is wrong:\n  " + "\n  ".join(problems)) from None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        tree = _parse(path.read_bytes(), str(path))
    except OSError as error:
        raise UsageError(f"cannot read the config {path}: {error.strerror}; check --config") from None
    if not isinstance(tree, dict | None):
        raise UsageError(f"{path} must hold sections such as `kafka:`; config.yaml shows them")
    return tree or {}


def _parse(text: bytes | str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        # Not str(error): that quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = re.sub(r" ?'.{2,}'", "", error.problem or "")
        raise UsageError(
            f"{origin}, line {line}: {problem}; indent with spaces, and quote values that hold * ! @ or :"
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{origin} is not valid YAML: {error}") from None


def _assign(tree: dict[str, Any], key: str, text: str) -> None:
    if re.match(r"rules[.\[]", key):
        raise UsageError(
            f"{key}: rules are set as a whole; use --config, or --set 'rules=[{{direction: up}}]'"
        )
    *sections, last = key.split(".")
    for section in sections:
        if not isinstance(tree.get(section), dict):
            tree[section] = {}
        tree = tree[section]
    is_structure = text[:1] + text[-1:] in ("[]", "{}") and not last.endswith(("password", "secret"))
    tree[last] = _parse(text, key) if is_structure or text == "null" else text


def _explain(problem: ErrorDetails, kind: type[BaseModel]) -> str:
    known = list(_keys(kind))
    where, key = "", ""
    for part in problem["loc"]:
        longer = f"{key}.{part}".lstrip(".")
        if isinstance(part, int):
            where += f"[{part}]"
        elif longer in known or problem["type"] == "extra_forbidden":  # Other parts name a union's member.
            where, key = f"{where}.{part}".lstrip("."), longer
    if problem["type"] != "extra_forbidden":
        return f"{where}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    misplaced = [other for other in known if other.rpartition(".")[2] == key.rpartition(".")[2]]
    nearest = misplaced[0] if misplaced else get_close_matches(key, known, n=1, cutoff=0)[0]
    return f"{where} is not a setting; did you mean {nearest}?"


def _keys(annotation: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield prefix + name
            yield from _keys(field.annotation, f"{prefix}{name}.")
    for inner in get_args(annotation):
        yield from _keys(inner, prefix)
