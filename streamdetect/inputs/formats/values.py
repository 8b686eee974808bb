"""Labels and numbers, however a format spells them."""

from collections.abc import Collection, Iterator
from hashlib import blake2b
from math import inf, nan
from typing import Any

import msgspec

from streamdetect.inputs.formats.limits import MAX_TEXT, check_label_count, check_lengths
from streamdetect.inputs.formats.messages import UnreadableError, quote
from streamdetect.types.points import Labels


def sorted_labels(pairs: Collection[tuple[str, Any]]) -> Labels:
    """As in Prometheus, an empty label is an absent one. Other values than text become their JSON."""
    check_label_count(len(pairs))
    labels = {key: as_text(value) for key, value in pairs if value is not None and value != ""}
    if len(labels) < len(pairs):  # Empty and repeated ones count too: they stay in the readers' keys.
        check_lengths(
            [key for key, _ in pairs] + [v for k, v in pairs if type(v) is str and labels.get(k) != v]
        )
    return tuple(sorted(labels.items()))


def digest(labels: Labels) -> bytes:
    """A short key for labels that many points share."""
    return blake2b(msgspec.json.encode(labels), digest_size=16).digest()


def leaves(node: Any, prefix: str = "", into_lists: bool = False) -> Iterator[tuple[str, Any]]:
    """The values of a nested object, each with its dotted path."""
    for key, value in node.items() if type(node) is dict else enumerate(node if type(node) is list else ()):
        if len(path := f"{prefix}{key}") > MAX_TEXT // 16:
            raise UnreadableError(
                "label_too_long", f"the field {quote(path)} has a path of over 512 characters"
            )
        if type(value) is dict or (into_lists and type(value) is list):
            yield from leaves(value, f"{path}.", into_lists)
        else:
            yield path, value


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return msgspec.json.encode(value, order="sorted").decode().strip('"')


def read_number(written: Any) -> float:
    """A number, also in a string. Null and an empty string are NaN, which the engine counts."""
    if type(written) is float:
        return written
    try:
        if type(written) is not bool:
            return float(written)
    except OverflowError:
        return inf
    except (TypeError, ValueError):
        if written is None or (type(written) is str and written.strip().lower() in ("", "null")):
            return nan
    raise UnreadableError("bad_value", f"the value {quote(written)} is not a number")


def read_decimal(data: bytes, scale: int) -> float:
    """Avro's and Connect's decimal: a big-endian integer, and its number of decimal places."""
    if len(data) > 128:
        raise UnreadableError("bad_value", f"a decimal of {len(data):,} bytes is too long for a number")
    return float(f"{int.from_bytes(data, signed=True)}e{-scale}")
