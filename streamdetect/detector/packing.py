"""Arrays of records as bytes that describe their own fields.

The bytes are the length of the layout, the layout as JSON, and the raw records.
"""

import json
import struct
from functools import lru_cache
from typing import Any

import numpy as np

from streamdetect.detector.jit import Records
from streamdetect.types.errors import DamagedStateError

_LENGTH = struct.Struct("<I")


def pack(records: Records) -> bytes:
    return pack_raw(np.ascontiguousarray(records).view(np.uint8).tobytes(), records.dtype)


def pack_raw(content: bytes, dtype: np.dtype[Any]) -> bytes:
    layout = _layout(dtype)
    return b"".join((_LENGTH.pack(len(layout)), layout, content))


def unpack(packed: bytes, dtype: np.dtype[Any] | None = None) -> Records:
    """The records as `dtype`, or else as they were written. They may be a read-only view of `packed`."""
    try:
        end = _LENGTH.size + _LENGTH.unpack_from(packed)[0]
        layout = packed[_LENGTH.size : end]
        if dtype is not None and layout == _layout(dtype):
            return np.frombuffer(packed, dtype, offset=end)
        written = np.frombuffer(packed, _dtype(layout), offset=end)
    except (struct.error, ValueError, TypeError, KeyError) as error:
        raise DamagedStateError(f"saved records cannot be read: {error}") from None
    return written if dtype is None else by_name(written, dtype)


def by_name(records: Records, dtype: np.dtype[Any]) -> Records:
    """A copy in another layout. A field that is new is zero, and one that is gone is dropped."""
    copy = np.zeros(records.shape, dtype)
    _copy_fields(records, copy, "")
    return copy


def _copy_fields(old: Records, new: Records, path: str) -> None:
    for name in set(old.dtype.names or ()).intersection(new.dtype.names or ()):
        was, now = old.dtype[name], new.dtype[name]
        if was.base.names and now.base.names and was.shape == now.shape:
            _copy_fields(old[name], new[name], f"{path}{name}.")
        elif was == now:
            new[name] = old[name]
        else:
            raise DamagedStateError(
                f"the field {path}{name} was saved as {was} and is now {now}, and no migration converts it"
            )


@lru_cache(maxsize=64)
def _layout(dtype: np.dtype[Any]) -> bytes:
    return json.dumps(_describe(dtype), separators=(",", ":")).encode()


@lru_cache(maxsize=64)
def _dtype(layout: bytes) -> np.dtype[Any]:
    return _build(json.loads(layout))


def _describe(dtype: np.dtype[Any]) -> Any:
    """A type as numpy spells it, or a record's size and each field's name, type, shape and offset."""
    if not dtype.fields:
        return dtype.str
    fields = [[name, _describe(kind.base), kind.shape, at] for name, (kind, at, *_) in dtype.fields.items()]
    return {"size": dtype.itemsize, "fields": fields}


def _build(described: Any) -> np.dtype[Any]:
    if isinstance(described, str):
        return np.dtype(described)
    names, kinds, shapes, offsets = zip(*described["fields"], strict=True)
    formats = [(_build(kind), tuple(shape)) for kind, shape in zip(kinds, shapes, strict=True)]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": described["size"]})
