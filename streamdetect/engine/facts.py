"""What the engine knows of one series: enough to say why it does or does not alert."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from streamdetect.config.rules import Rule
from streamdetect.types.answers import Feedback, Silence
from streamdetect.types.points import Source

State = Literal["warming", "watched", "silent", "ignored", "over_limit"]


@dataclass(frozen=True)
class SeriesFacts:
    source: Source
    state: State
    rule: Rule
    rule_number: int | None  # From 1; None if no rule matches.
    channels: Sequence[str] = ()
    points: int = 0  # Scored so far,
    points_needed: int = 0  # and needed to leave the warm-up.
    newest: int | None = None
    step: int = 0  # The usual distance between points; 0 if unknown.
    no_data_timeout: int | None = None
    rate: bool = False
    pending: bool = False  # Anomalous, but waiting out the rule's min_duration.
    in_maintenance: bool = False
    maintenance_rules: Sequence[int] = ()  # The numbers of those that give it windows.
    silences: Sequence[Silence] = ()  # Those that are on.
    feedback: Sequence[Feedback] = ()  # With this series' deviations only.
    skipped: Mapping[str, int] = field(default_factory=dict)
