"""Text columns such as `status`, which may describe the moment or tell series apart."""

import re
from collections.abc import Sequence

from streamdetect.inputs.tables.files.database import Block, fetch_rows
from streamdetect.inputs.tables.files.header import word

_STATE_NAME = re.compile(
    ".*(status|state|health|condition|quality|alarm|alert|flag|level|severity|mode|result|outcome|message"
    "|error|fault|failure|warning|incident|reason|cause"
    "|weather|shift|day|dayname|dayofweek|weekend|month|monthname|season)s?"
)
_SAMPLE_MOMENTS = 2_000
_SHARE_OF_A_LABEL = 0.01  # Below it, rows that share a moment are corrections or a repeated hour.


def may_be_state(name: str) -> bool:
    return bool(_STATE_NAME.fullmatch(word(name)))


class States:
    """As a label, a state would split a series just where it is unusual. So a column is left out until it
    shows two values for one moment: the same time and labels.
    """

    def __init__(self) -> None:
        self.columns: list[int] = []
        # Sampling by hash finds the same moments in each block, however the rows are sorted.
        self._seen: dict[int, dict[int, set[str]]] = {}

    def take_label(self, block: Block, is_data: str, moment: Sequence[int]) -> int | None:
        """Removes and returns the column that most plainly is a label, if there is one."""
        key = f"hash({', '.join(f'c{column}' for column in moment)})"
        shares = {}
        for column in self.columns:
            seen = self._seen.get(column, {})
            for hashed, *cells in fetch_rows(
                f"SELECT {key}, min(trim(c{column})), max(trim(c{column})) FROM {block.rows} "
                f"WHERE {is_data} GROUP BY 1 ORDER BY 1 LIMIT {_SAMPLE_MOMENTS}"
            ):
                seen.setdefault(hashed, set()).update(cells)
            seen = self._seen[column] = {hashed: seen[hashed] for hashed in sorted(seen)[:_SAMPLE_MOMENTS]}
            shares[column] = sum(len(cells) > 1 for cells in seen.values()) / max(len(seen), 1)
        label = max(shares, key=shares.__getitem__, default=None)
        if label is None or shares[label] < _SHARE_OF_A_LABEL:
            return None
        self.columns.remove(label)
        self._seen.clear()
        return label
