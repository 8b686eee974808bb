"""Brings the parts of an older snapshot up to the present format, one format at a time.

A record that gains a field that may start at zero, or loses one, needs nothing here. Any other change needs a
file with the two functions of a `Migration`, at the end of `MIGRATIONS`, which raises the format number.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from streamdetect.engine.migrations import from_2

Part: TypeAlias = dict[str, Any]  # As MessagePack gives it.


class Migration(NamedTuple):
    header: Callable[[Part], Part]  # Must leave its argument as it is.
    group: Callable[[Part, Part], Part]  # Also gets the header, in the format of the group that it is given.


OLDEST = 2
MIGRATIONS = [Migration(from_2.header, from_2.group)]


class Upgrade:
    """Of one snapshot."""

    def __init__(self, written: int, header: Part) -> None:
        self._steps: list[tuple[Migration, Part]] = []
        for migration in MIGRATIONS[written - OLDEST :]:
            self._steps.append((migration, header))
            header = migration.header(header)
        self.header = header

    def group(self, group: Part) -> Part:
        for migration, header in self._steps:
            group = migration.group(group, header)
        return group
