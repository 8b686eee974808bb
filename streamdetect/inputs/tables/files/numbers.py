"""Numbers as people write them: either decimal mark, grouped thousands, a currency or a unit."""

import re
from collections import Counter
from collections.abc import Sequence

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.tables.files import units
from streamdetect.inputs.tables.files.database import Block, fetch_rows, let, literal, literals

# Words for "no value here". These are gaps, not faults.
MISSING = (
    "",
    "-",
    "--",
    "?",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "null",
    "nil",
    "none",
    "undefined",
    "\\n",
    "nodata",
)
_WORDS = {"true": "1", "false": "0", "nan": "nan", "inf": "inf", "+inf": "inf", "-inf": "-inf", "∞": "inf"}
_WORDS |= {"infinity": "inf", "-infinity": "-inf"}

# Python and DuckDB read these patterns alike. They apply to a cell without spaces or a currency.
_NOISE = "[\\s\xa0\u202f\u2009$€£¥]"
_DIGITS = "[.,]?[0-9][0-9.,'\u2019]*"
_NUMBER = f"^([-+\u2212(]?)({_DIGITS})([eE][-+]?[0-9]+)?([-)]?)([^-0-9.,:()]*)$"
_WITH_POINT = r"([0-9]*|[1-9][0-9]{0,2}((,[0-9]{2,3})*,[0-9]{3}))(\.[0-9]*)?"
_WITH_COMMA = r"([0-9]*|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]*)?"
_SPACED_DIGITS = r"[0-9] +([0-9]{1,2}([^0-9]|$)|[0-9]{4})"  # Two numbers, not groups of thousands.


def unit_of(cell: str) -> str | None:
    """The unit of a number ("" if it has none), or None for text."""
    bare = re.sub(_NOISE, "", cell)
    if bare.lower() in _WORDS:
        return ""
    parts = re.match(_NUMBER, bare)
    if not parts or re.search(_SPACED_DIGITS, cell):
        return None
    digits = re.sub("['\u2019]", "", parts[2])
    return parts[5] if re.fullmatch(_WITH_POINT, digits) or re.fullmatch(_WITH_COMMA, digits) else None


class Numbers:
    """Learns a table's decimal mark, and gives the SQL that reads its numbers."""

    def __init__(self, config: FilesConfig, delimiter: str) -> None:
        self._mark: str | None = config.decimal
        self._delimiter = delimiter
        self.doubt: str | None = None

    def study(self, block: Block, columns: Sequence[int]) -> None:
        for limit in (200, None):
            if columns and not self._mark:
                self._count_marks(block, columns, limit)

    def _count_marks(self, block: Block, columns: Sequence[int], limit: int | None) -> None:
        marked = " OR ".join(f"contains(c{column}, '.') OR contains(c{column}, ',')" for column in columns)
        digits = _ungrouped(f"regexp_extract({_bare('cell')}, {literal(_NUMBER)}, 2)")
        found = fetch_rows(
            f"SELECT regexp_full_match(digits, '{_WITH_POINT}'), regexp_full_match(digits, '{_WITH_COMMA}'), "
            "contains(digits, ','), count(*), min(place), arg_min(cell, place), list(DISTINCT col) "
            f"FROM (SELECT *, {digits} AS digits FROM {block.cells(columns, marked, limit)}) "
            "WHERE regexp_matches(digits, '[.,]') GROUP BY ALL ORDER BY 5"
        )
        votes: Counter[str] = Counter()
        for as_point, as_comma, _, count, *_ in found:
            if as_point != as_comma:
                votes["point" if as_point else "comma"] += count
        if votes:
            self._mark, self.doubt = votes.most_common(1)[0][0], None
        for as_point, _, has_comma, _, place, cell, where in found:
            if self._mark or self.doubt or limit or not as_point:
                continue
            if not has_comma and self._points_are_decimal(block, where):
                self._mark = "point"
            else:
                self.doubt = (
                    f"in line {block.first_line + place}, the mark in {cell!r} may set off decimals or "
                    "thousands; say which mark is the decimal one with --set files.decimal=point or comma"
                )

    def _points_are_decimal(self, block: Block, columns: Sequence[int]) -> bool:
        """Those who write 1.234 for a thousand do not part cells by commas, and write 999 without a point."""
        if self._delimiter in ",;":
            return self._delimiter == ","
        return not fetch_rows(
            f"FROM {block.cells(columns)} WHERE regexp_full_match(cell, '-?[0-9]+') LIMIT 1"
        )

    def plain(self, cell: str) -> str:
        """Quick SQL for the usual spelling: NaN for an empty cell, and NULL for any other."""
        number = f"replace(replace({cell}, '.', '!'), ',', '.')" if self._mark == "comma" else cell
        return f"CASE WHEN {cell} = '' THEN 'nan'::DOUBLE ELSE try_cast({number} AS DOUBLE) END"

    def thorough(self, cell: str, references: Sequence[str]) -> str:
        """SQL for every spelling, in these units: NaN for a gap, and NULL for what is no number."""
        readings = [
            f"WHEN regexp_full_match(digits, '{_WITH_POINT}') THEN replace(digits, ',', '')",
            f"WHEN regexp_full_match(digits, '{_WITH_COMMA}') "
            "THEN replace(replace(digits, '.', ''), ',', '.')",
        ]
        either = " ".join(reversed(readings) if self._mark == "comma" else readings)
        size = let("digits", _ungrouped("p.digits"), f"CASE {either} END")
        sign = (
            "CASE WHEN p.opening || p.closing IN ('', '+') THEN 1 "
            "WHEN p.opening || p.closing IN ('-', '\u2212', '()') THEN -1 END"
        )
        factors = units.conversions(references)
        factor = f"{literals([*map(repr, factors.values())])}[list_position({literals([*factors])}, p.unit)]"
        number = let(
            "p",
            f"regexp_extract(bare, {literal(_NUMBER)}, ['opening', 'digits', 'exponent', 'closing', 'unit'])",
            f"{sign} * try_cast({size} || p.exponent AS DOUBLE) * {factor}::DOUBLE",
        )
        words = dict.fromkeys(MISSING, "nan") | _WORDS
        meaning = f"{literals([*words.values()])}[list_position({literals([*words])}, lower(bare))]::DOUBLE"
        reading = let("bare", _bare(cell), f"coalesce({number}, {meaning})")
        return f"CASE WHEN NOT regexp_matches({cell}, '{_SPACED_DIGITS}') THEN {reading} END"


def _bare(cell: str) -> str:
    return f"regexp_replace({cell}, '{_NOISE}', '', 'g')"


def _ungrouped(digits: str) -> str:
    return f"replace(replace({digits}, '''', ''), '\u2019', '')"
