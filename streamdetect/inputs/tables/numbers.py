"""Numbers as people write them: either decimal mark, grouped thousands, a currency or a unit."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from math import inf, nan
from typing import Any
from unicodedata import normalize

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdetect.inputs.tables import units
from streamdetect.inputs.tables.blocks import Block, Cells, Column, Context
from streamdetect.types.recorded import Floats

# Words for "no value here". These are gaps, not faults.
_GAPS = {"", *"- -- ? na n/a #n/a <na> null nil none undefined \\n nodata".split()}  # noqa: SIM905
_WORDS = {"true": 1.0, "false": 0.0, "nan": nan, "∞": inf}
_WORDS |= {sign + name: float(sign + name) for sign in ("", "+", "-") for name in ("inf", "infinity")}
_MEANINGS = _WORDS | dict.fromkeys([*_GAPS, "unavailable", "unknown"], nan)

_NOISE = re.compile("[\\s$€£¥]")
_NUMBER = re.compile("([-+\u2212(]?)([.,]?[0-9][0-9.,'\u2019]*+)([eE][-+]?[0-9]+)?([-)]?)([^-0-9.,:()]*)")
_SIGNS = {"": 1, "+": 1, "-": -1, "\u2212": -1, "()": -1}
_SPELLINGS = {
    "point": re.compile(r"([0-9]*+|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})(\.[0-9]*)?"),
    "comma": re.compile(r"([0-9]*+|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]*)?"),
}
_TWO_NUMBERS = re.compile(r"[0-9] ++([0-9]{1,2}([^0-9]|$)|[0-9]{4})")  # Not groups of thousands.
SHAPE = str.maketrans("23456789", "11111111")  # Cells of one shape are read alike.
_decode_floats = msgspec.json.Decoder(list[float | None]).decode


def is_gap(text: str) -> bool:
    return text.replace(" ", "").lower() in _GAPS


def _parts(text: str) -> tuple[str, dict[str, str], str] | None:
    """The signs, the plain digits under each decimal mark that fits them, and the unit."""
    text = normalize("NFKC", text)
    if not (found := _NUMBER.fullmatch(_NOISE.sub("", text))) or _TWO_NUMBERS.search(text):
        return None
    digits, exponent = found[2].replace("'", "").replace("\u2019", ""), found[3] or ""
    plain = {"point": digits.replace(",", ""), "comma": digits.replace(".", "").replace(",", ".")}
    readings = {mark: plain[mark] + exponent for mark in plain if _SPELLINGS[mark].fullmatch(digits)}
    return (found[1] + found[4], readings, found[5]) if readings else None


def unit_of(text: str) -> str | None:
    """The unit of a number ("" if it has none), or None for other text."""
    return "" if text.strip().lower() in _WORDS else parts[2] if (parts := _parts(text)) else None


def _floats(lines: str, has_comma: bool) -> Floats:
    lines = lines.replace(".", "!").replace(",", ".") if has_comma else lines
    with suppress(ValueError):  # As JSON, at three times the speed.
        if "," not in lines:
            text = lines.replace("\n", ",")
            if not text or ",," in text or "," in (text[0], text[-1]):
                text = f",{text},".replace(",,", ",null,").replace(",,", ",null,")[1:-1]
            if len(numbers := _decode_floats(f"[{text}]")) == lines.count("\n") + 1:
                return np.fromiter(numbers, float, len(numbers))
    return np.fromiter(map(float, [cell or "nan" for cell in lines.split("\n")]), float)


class Numbers:
    """Learns a table's decimal mark, and reads its numbers."""

    def __init__(self, context: Context, mark: str | None, delimiter: str) -> None:
        self._context, self._mark, self._delimiter = context, mark, delimiter
        self.doubt: str | None = None

    def study(self, block: Block, channels: Sequence[int]) -> None:
        votes, unclear = Counter[str](), []
        for column in () if self._mark else map(block.columns.__getitem__, channels):
            if (text := column.joined()) is None:
                written = column.present.tolist() if column.cells.dtype.kind in "OU" else []
                text = "\n".join([cell.replace("\n", " ") for cell in written if type(cell) is str])
            shapes = Counter(text.translate(SHAPE).split("\n") if "." in text or "," in text else ())
            for shape, count in shapes.items():
                readings = parts[1] if (parts := _parts(shape)) else {}
                if len(readings) == 1:
                    votes[next(iter(readings))] += count
                elif len({*readings.values()}) == 2:
                    unclear.append((column, shape, any(each.lstrip("-").isdigit() for each in shapes)))
        if votes:
            self._mark, self.doubt = votes.most_common(1)[0][0], None
        elif unclear and not self.doubt:
            column, shape, has_whole = unclear[0]
            # Those who write 1.234 for a thousand do not part cells by commas, and write 999 without a point.
            if "," not in shape and (self._delimiter == "," or not (self._delimiter == ";" or has_whole)):
                self._mark = "point"
                return
            row = [str(cell).replace("\n", " ").translate(SHAPE) for cell in column.cells].index(shape)
            self.doubt = (
                f"in line {block.lines[row]}, the mark in {column.cells[row]!r} may set off decimals or "
                f"thousands; name the decimal mark with {self._context.setting('decimal', 'point')} or comma"
            )

    def read(self, column: Column, references: Sequence[str]) -> tuple[Floats, NDArray[np.bool_]]:
        """In these units, with NaN for a gap; and which cells are no number. A duration is its seconds."""
        values, kind = np.full(column.cells.size, nan), column.cells.dtype.kind
        with suppress(ValueError, TypeError, OverflowError):
            if kind not in "Mc":
                values[~column.missing] = self._plain(column)
                return values, np.zeros(values.size, bool)
        factors, (written, codes) = units.conversions(references), column.coded
        numbers = [self._number(cell, factors) for cell in written]
        return np.array(numbers, float)[codes], np.array([each is None for each in numbers], bool)[codes]

    def _plain(self, column: Column) -> Any:
        """The cells that are there. Fails unless all are plain numbers."""
        cells, has_comma = column.present, self._mark == "comma"
        if isinstance(cells, Cells):
            values = cells.spans.decimals("," if has_comma else ".")
            if (is_other := np.isnan(values)).any():
                values[is_other] = _floats(cells[is_other].joined(), has_comma)
            return values
        if (lines := column.joined()) is not None:
            return _floats(lines, has_comma)
        if cells.dtype.kind not in "OU":
            return cells / np.timedelta64(1, "s") if cells.dtype.kind == "m" else cells
        if has_comma:
            raise ValueError("a point may set off thousands")
        return np.fromiter(map(float, ["nan" if cell == "" else cell for cell in cells.tolist()]), float)

    def _number(self, cell: Any, factors: dict[str, float]) -> float | None:
        if not (isinstance(cell, np.datetime64 | complex) or (self._mark == "comma" and "." in str(cell))):
            with suppress(ValueError, TypeError, OverflowError):
                return float(cell)
        if isinstance(cell, float):
            return cell
        if not (parts := _parts(text := str(cell))):
            return _MEANINGS.get(_NOISE.sub("", text).lower())
        signs, readings, unit = parts
        if signs not in _SIGNS or unit not in factors:
            return None
        return (
            _SIGNS[signs]
            * float(readings.get(self._mark or "") or next(iter(readings.values())))
            * factors[unit]
        )
