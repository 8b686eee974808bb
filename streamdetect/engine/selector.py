"""Prometheus's series selectors, such as `cpu{zone="c",host=~"web-.*"}`."""

import re
from ast import literal_eval
from collections.abc import Callable
from typing import NamedTuple

from pydantic_core import SchemaError, SchemaValidator, core_schema

from streamdetect.types.errors import UsageError
from streamdetect.types.points import Source

_LONGEST = 16_384
_NAME = "__name__"
_EVERYTHING = f'{{{_NAME}=~".+"}}'
_QUOTED = r""" "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' | `[^`]*+` """
# A shell that was given no outer quotes removes the inner ones, so a value may be bare.
_CONDITION = re.compile(
    rf"""\s*+ (?P<label>{_QUOTED} | [^=!~"{{}},]++) \s*+ (?P<operator>=~|!~|!=|=) \s*+
    (?P<value>{_QUOTED} | [^=~"'`{{}},\s“”‘’][^="{{}},]*+) \s*+ (?:,|\Z)""",  # noqa: RUF001
    re.VERBOSE | re.DOTALL,
)
# Any other backslash stays, for regular expressions such as \d.
_ESCAPE = re.compile(r"""\\(?:[nrt\\"']|x[\da-f]{2}|u[\da-f]{4}|U00(?:0[\da-f]|10)[\da-f]{4})""", re.ASCII)
_EXAMPLE = """write it as 'cpu{zone="c",host=~"web-.*"}', with the single quotes for the shell"""


class _Condition(NamedTuple):
    label: str
    fits: Callable[[str], bool]
    wanted: bool


class Selector:
    """As in Prometheus, a missing label is an empty one, and a regular expression covers the whole value."""

    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST:
            raise UsageError(f"the matcher is longer than {_LONGEST:,} characters; shorten it")
        self.text = text = text.strip()
        name, brace, rest = text.partition("{")
        name, rest = name.strip(), rest.removesuffix("}").strip()
        if not text.endswith("}") if brace else re.search(r'[=}"]', name):
            raise UsageError(f"the matcher {text!r} lacks a brace; {_EXAMPLE}")
        if "*" in name:
            raise UsageError(f'a name takes no wildcards; write {{{_NAME}=~"{name.replace("*", ".*")}"}}')
        self._conditions = [_Condition(_NAME, name.__eq__, True)] if name else []
        place = 0
        while place < len(rest):
            if not (found := _CONDITION.match(rest, place)):
                raise UsageError(f"cannot read the matcher from {rest[place:][:60]!r} on; {_EXAMPLE}")
            value, operator, place = _unquoted(found["value"]), found["operator"], found.end()
            fits = _pattern(value) if "~" in operator else value.__eq__
            self._conditions.append(_Condition(_unquoted(found["label"]), fits, "!" not in operator))
        if all(each.fits("") == each.wanted for each in self._conditions):
            raise UsageError(
                f"the matcher {text!r} asks for no name and no label, so could mute everything; "
                f"add one, or to mean all series, write '{_EVERYTHING}'"
            )

    def covers(self, source: Source) -> bool:
        for label, fits, wanted in self._conditions:
            if fits(source.name if label == _NAME else dict(source.labels).get(label, "")) != wanted:
                return source.series == self.text
        return True


def _unquoted(text: str) -> str:
    if text[0] not in "\"'`":
        return text.strip()
    return (
        text[1:-1] if text[0] == "`" else _ESCAPE.sub(lambda found: literal_eval(f"'{found[0]}'"), text[1:-1])
    )


def _pattern(text: str) -> Callable[[str], bool]:
    """Rust's engine takes linear time, as RE2 does. With Python's, one pattern could stop every instance."""
    try:
        for pattern in (text, f"^(?s:{text})$"):  # Alone first, or `a)|(b` would pass.
            validator = SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except (SchemaError, UnicodeError) as error:
        cause = str(error).strip().rpartition("\n")[2].removeprefix("error: ").strip()
        raise UsageError(f"{text!r} is no regular expression ({cause}); any text is .*") from None
    return validator.isinstance_python
