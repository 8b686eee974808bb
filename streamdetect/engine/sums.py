"""Adds the points of sums and ratios to a batch."""

from collections.abc import Container, Iterator
from itertools import chain

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdetect.detector.packing import unpack
from streamdetect.detector.table import Table
from streamdetect.engine.membership import Share
from streamdetect.engine.preprocessing import totals
from streamdetect.engine.rulebook import Rulebook, channel_kind, doubt
from streamdetect.types.points import Batch, Kind, Source
from streamdetect.types.times import HOUR

_SHARES_OF_A_SERIES = 4  # On average, at `series.max_per_partition`.
_MOST_REMEMBERED = 500_000
_IN_A_PART = 1000

_Key = tuple[Source, Source, bool]  # A member, its total, and whether it is below the line.


class SavedSums(msgspec.Struct):
    keys: list[_Key]
    members: bytes
    totals: bytes  # Each member's.


class Sums:
    def __init__(self, rulebook: Rulebook, limit: int) -> None:
        self.is_used = bool(rulebook.membership.rules)
        self._rulebook, self._limit = rulebook, _SHARES_OF_A_SERIES * limit
        self._members, self._totals = Table(totals.MEMBER), Table(totals.TOTAL)
        self._member_of: dict[_Key, int] = {}
        self._total_of: dict[Source, int] = {}
        self._result_of: dict[int, Source] = {}
        self._known: dict[Source, tuple[tuple[int, ...], bool]] = {}  # Its members; whether it is scored.

    @property
    def has_members(self) -> bool:
        return bool(self._member_of)

    def add(self, batch: Batch, now: int | None) -> tuple[Batch, int]:
        """The batch with each result before the point that led to it, and the values that found no room."""
        if not (self.is_used and len(batch)):
            return batch, 0
        used, index = np.unique(batch.index, return_inverse=True)
        sources = [batch.sources[i] for i in used.tolist()]
        own, scored = zip(*(self._known.get(each) or self._look_up(each) for each in sources), strict=True)
        sizes = np.fromiter(map(len, own), np.int64, len(own))
        counts = sizes[index]
        rows = np.repeat(np.arange(len(batch)), counts)
        places = np.repeat(np.cumsum(sizes)[index] - np.cumsum(counts), counts) + np.arange(rows.size)
        slots = np.fromiter(chain.from_iterable(own), np.int64)[places]
        rows, slots = rows[slots >= 0], slots[slots >= 0]
        results = self._add_up(
            slots, batch.time[rows].astype(np.int64), batch.value[rows].astype(np.float64), now
        )

        starts = np.flatnonzero(batch.first)
        before = starts[np.searchsorted(starts, rows[results["origin"]], "right") - 1]
        whole = Batch(
            [*sources, *map(self._result_of.__getitem__, results["total"].tolist())],
            np.insert(index, before, len(sources) + np.arange(results.size)),
            np.insert(batch.time, before, results["time"]),
            np.insert(batch.value, before, results["value"]),
            np.insert(batch.first, before, True),
        )
        is_scored = np.append(np.array(scored), np.ones(results.size, bool))[whole.index]
        return whole[is_scored], int(counts.sum()) - rows.size

    def _add_up(
        self, slots: NDArray[np.int64], times: NDArray[np.int64], values: NDArray[np.float64], now: int | None
    ) -> NDArray[np.void]:
        members, results = self._members.records, np.empty(slots.size, totals.RESULT)
        count = totals.add_up(slots, times, values, members, self._totals.records, results)
        self._totals.records["arrival"][members["total"][slots]] = times if now is None else now
        return results[:count]

    def _look_up(self, source: Source) -> tuple[tuple[int, ...], bool]:
        rulebook = self._rulebook
        shares = [] if rulebook.rules[rulebook.find(source)].ignore else rulebook.membership.shares(source)
        found = (
            tuple(self._member(source, share) for share in shares),
            not rulebook.membership.is_hidden(source),
        )
        if len(self._known) > _MOST_REMEMBERED:
            self._known = {}
        self._known[source] = found
        return found

    def _member(self, source: Source, share: Share) -> int:
        """Its slot, or -1 if there is no room."""
        key = msgspec.structs.replace(source, kind=Kind.UNSTATED), share.result, share.divides
        if key not in self._member_of and len(self._member_of) < self._limit:
            rules, (_, aggregate) = self._rulebook.rules, self._rulebook.membership.rules[share.rule]
            rule = rules[share.rule] if rules[share.rule].type else rules[self._rulebook.find(source)]
            slot = self._enrol(key)
            member = self._members.records[slot]
            member["channel"]["declared"], member["channel"]["doubt"] = (
                channel_kind(source, rule),
                doubt(source),
            )
            method = (
                totals.RATIO if aggregate.over else totals.SUM if aggregate.method == "sum" else totals.MEAN
            )
            total = self._totals.records[member["total"]]
            total["method"] = method
            total["of_hits"] |= source.kind == Kind.HITS and not rule.type
        return self._member_of.get(key, -1)

    def _enrol(self, key: _Key) -> int:
        _, result, divides = key
        if result not in self._total_of:
            total = self._total_of[result] = self._totals.add()
            self._result_of[total] = result
        slot = self._member_of[key] = self._members.add()
        self._members.records["total"][slot], self._members.records["divides"][slot] = (
            self._total_of[result],
            divides,
        )
        return slot

    def tidy(self, clock: int, known: Container[str]) -> None:
        """Forget members that have ended, and silent totals whose series are no longer `known`."""
        records = self._totals.records
        is_idle = (clock - records["arrival"] > np.maximum(HOUR, 20 * records["tick"])).tolist()
        ended = {
            slot for slot, result in self._result_of.items() if is_idle[slot] and result.series not in known
        }
        ranks, owners = self._members.records["rank"].tolist(), self._members.records["total"].tolist()
        for key, slot in list(self._member_of.items()):
            if not ranks[slot] or owners[slot] in ended:
                self._members.remove(self._member_of.pop(key))
        for slot in ended:
            self._totals.remove(self._total_of.pop(self._result_of.pop(slot)))
        self._known = {}

    def save(self) -> Iterator[SavedSums]:
        """The members in the order of their ranks, from which `load` makes the lists again."""
        ranks = self._members.records["rank"].tolist()
        keys = sorted(
            (key for key, slot in self._member_of.items() if ranks[slot]),
            key=lambda key: ranks[self._member_of[key]],
        )
        for start in range(0, len(keys), _IN_A_PART):
            own = keys[start : start + _IN_A_PART]
            slots = np.array([self._member_of[key] for key in own])
            yield SavedSums(
                own, self._members.save(slots), self._totals.save(self._members.records["total"][slots])
            )

    def load(self, saved: SavedSums) -> None:
        old = zip(unpack(saved.members, totals.MEMBER), unpack(saved.totals, totals.TOTAL), strict=True)
        for key, (member, total) in zip(saved.keys, old, strict=True):
            slot = self._enrol(key)
            members, records, own = self._members.records, self._totals.records, self._total_of[key[1]]
            first = records["first"][own]
            members[slot], records[own] = member, total
            members["total"][slot], members["next"][slot], records["first"][own] = own, first, slot + 1
