"""What a message may hold. docs/topics.md states these."""

import numpy as np

from streamdetect.inputs.formats.messages import OversizeError, UnreadableError, quote

MAX_MESSAGE_BYTES = 8 * 2**20
MAX_NESTING = 64
MAX_POINTS = 100_000  # Values in one message; each channel counts.
MAX_BAD_POINTS = 10_000
MAX_AVRO_OBJECTS = 2_000_000  # Its bytes, times the values that its schema can make of one.
MAX_LABELS = 128
MAX_TEXT = 8192  # Characters in a name, a label's key or value, or a channel's name.
MAX_SERIES_TEXT = 16_384  # All of those of one series together.
MAX_MESSAGE_TEXT = 64 * 2**20  # The same over all points; formats that share labels multiply them.

_OTHER_BYTES = bytes(set(range(256)) - set(b'[]{}"'))
_STEP = np.zeros(256, np.int8)
_STEP[list(b"[{")], _STEP[list(b"]}")] = 1, -1


def check_size(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        raise OversizeError(
            "too_large", f"the message has {size:,} bytes, over the limit of {MAX_MESSAGE_BYTES:,}; split it"
        )


def check_points(count: int) -> None:
    if count > MAX_POINTS:
        raise OversizeError("too_many_points", f"the message has over {MAX_POINTS:,} points; split it")


def check_line_count(data: bytes) -> None:
    if len(data) > MAX_POINTS:
        check_points(data.count(b"\n"))


def check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise OversizeError("too_deep", f"the message nests over {MAX_NESTING} levels deep; flatten it")


def check_json_nesting(data: bytes) -> None:
    """Measures depth without parsing, as parsers recurse."""
    if data.count(b"{") + data.count(b"[") <= MAX_NESTING:
        return
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(data.translate(None, _OTHER_BYTES).replace(b'""', b""), np.uint8)
    quoted = np.logical_xor.accumulate(marks == ord('"'))
    check_depth(int(np.cumsum(_STEP[marks[~quoted]], dtype=np.int32).max(initial=0)))


def check_label_count(count: int) -> None:
    if count > MAX_LABELS:
        raise UnreadableError(
            "too_many_labels", f"a series has over {MAX_LABELS} labels, which is the limit; drop some"
        )


def check_lengths(texts: list[str]) -> int:
    """Returns the total length of a series' name and labels."""
    size = sum(map(len, texts))
    if size <= MAX_TEXT:
        return size
    longest = max(texts, key=len)
    if len(longest) > MAX_TEXT:
        raise UnreadableError(
            "label_too_long",
            f"the name or label {quote(longest)} has over {MAX_TEXT:,} characters; shorten it",
        )
    if size > MAX_SERIES_TEXT:
        raise UnreadableError(
            "label_too_long",
            f"a series' name and labels have over {MAX_SERIES_TEXT:,} characters; drop some",
        )
    return size


def check_text(size: int) -> None:
    if size > MAX_MESSAGE_TEXT:
        raise OversizeError(
            "too_large",
            f"the names and labels of the message's points add up to over {MAX_MESSAGE_TEXT:,} characters; "
            "split it",
        )
