"""Which columns of a DataFrame are labels, and which are channels."""

from collections import Counter
from decimal import Decimal
from numbers import Real
from unicodedata import normalize

import numpy as np

from streamdetect.inputs.tables.files import units
from streamdetect.inputs.tables.files.columns import ROW_NUMBER, Columns, role_of
from streamdetect.inputs.tables.files.header import CLOCK, DATE, word
from streamdetect.inputs.tables.files.numbers import MISSING, unit_of
from streamdetect.inputs.tables.files.states import may_be_state
from streamdetect.inputs.tables.frames.cells import Column, distinct
from streamdetect.types.recorded import Integers

_SAMPLE = 500


def decide(columns: Columns, table: list[Column], times: Integers) -> None:
    """A column stays undecided while it is empty, or may describe the moment rather than name a series."""
    doubtful = []
    all_text = not columns.channels and not any(_is_number(table[place]) for place in columns.undecided)
    for place in columns.undecided.copy():
        name, column = columns.names[place], table[place]
        first, is_number = column.first, _is_number(column) or _spells_numbers(column, all_text)
        is_time = not is_number and (first is None or _is_time(first))  # Or empty: it stays undecided too.
        is_row_number = bool(ROW_NUMBER.fullmatch(name))
        match role_of(name, is_time=is_time, is_text=not is_number, is_row_number=is_row_number):
            case "channel":
                columns.channels[place] = ()
                columns.undecided.remove(place)
            case "label":
                columns.labels.append(place)
                columns.undecided.remove(place)
            case "state" | "row number":
                doubtful.append(place)
    for place in doubtful:
        if _names_series(columns.names[place], table[place], [table[key] for key in columns.keys], times):
            columns.labels.append(place)
            columns.undecided.remove(place)
    if not columns.channels and not any(table[place].first is None for place in columns.undecided):
        columns.undecided.clear()


def _is_number(column: Column) -> bool:
    return column.cells.dtype.kind in "biufmc" or isinstance(column.first, Real | Decimal | np.bool_)


def _spells_numbers(column: Column, all_text: bool) -> bool:
    """Mostly, as in a file. Beside true numbers, mere digits are a label, such as a status code."""
    texts = Counter(str(cell) for cell in column.cells[~column.missing].tolist() if cell != "")
    is_code = all(text.isdigit() or text.lower() in ("true", "false") for text in texts)
    if column.is_category or (is_code and not all_text):
        return False
    sample = [
        (unit_of(normalize("NFKC", text)), count)
        for text, count in texts.most_common(_SAMPLE)
        if not is_gap(text)
    ]
    return sum(count if unit is not None and units.is_known(unit) else -count for unit, count in sample) > 0


def _is_time(cell: object) -> bool:
    return bool(DATE.match(str(cell)) or CLOCK.match(str(cell)))


def _names_series(name: str, column: Column, keys: list[Column], times: Integers) -> bool:
    """A state must tell apart rows of one moment. An id must repeat, unless there is only one moment."""
    cells, own = distinct([column], times.size)
    if not may_be_state(name):
        one_moment = word(name) == "id" and times.size > 0 and times.min() == times.max()
        return one_moment or len(cells) < 0.9 * times.size
    moments = np.unique(times, return_inverse=True)[1] * times.size + distinct(keys, times.size)[1]
    moments = np.unique(moments, return_inverse=True)[1]
    return bool(np.unique(moments * len(cells) + own).size > 1.01 * (moments.max() + 1))


def is_gap(text: str) -> bool:
    return text.replace(" ", "").lower() in MISSING
