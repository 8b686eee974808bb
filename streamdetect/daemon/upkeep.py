"""Changes to shards that no record causes: a new config, and series that belong to another shard by it."""

import time
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from streamdetect.config import Config
from streamdetect.daemon.clock import wall_clock
from streamdetect.daemon.shard import Shard
from streamdetect.daemon.task import Task

# Points go by the old config until every instance has the new one, so look again before they count as silent.
_LOOKS, _LOOK_SECONDS = 30, 10.0


class Upkeep:
    def __init__(self) -> None:
        self._configs: WeakKeyDictionary[Shard, Config] = WeakKeyDictionary()
        self._looks: WeakKeyDictionary[Shard, list[float]] = WeakKeyDictionary()

    def step(self, tasks: Iterable[Task[Any]], config: Config) -> None:
        """One shard a step, so that the others go on scoring."""
        for task in tasks:
            shard = task.processor
            if not isinstance(shard, Shard) or not task.is_idle or task.upload:
                continue
            if self._configs.get(shard) is not config:
                self._configs[shard] = config
                if not shard.follows(config):
                    task.outbox.close(shard.reconfigure(config, wall_clock()), task.offset)
                    task.needs_snapshot = True
                    return
            if self._is_time_to_look(shard):
                closings, models = shard.hand_over(wall_clock())
                task.outbox.close(closings, task.offset)
                task.handed_over += models
                task.needs_snapshot |= bool(models)
                return

    def _is_time_to_look(self, shard: Shard) -> bool:
        now = time.monotonic()
        looks = self._looks.setdefault(shard, [now])  # A snapshot may have come before the first look.
        if shard.may_have_strays:
            first = min(looks[0], now + _LOOK_SECONDS) if looks else now
            self._looks[shard] = looks = [first + turn * _LOOK_SECONDS for turn in range(_LOOKS)]
            shard.may_have_strays = False
        if not looks or now < looks[0]:
            return False
        del looks[0]
        return True
