"""Per-series overrides, matched on name and labels."""

from datetime import datetime, time, timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, FiniteFloat, field_validator, model_validator

from streamdetect.config.base import Duration, Section
from streamdetect.config.detector import DetectorConfig
from streamdetect.config.tadgan import HoldsModel

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
Method = Literal["mean", "median", "min", "max", "sum", "count"]


class Match(Section):
    name: str = Field("*", description="Pattern for the series' name; `*`, `?` and `[abc]` are wildcards.")
    labels: dict[str, str] = Field({}, description="Patterns that these labels must all match.")

    def covers(self, name: str, labels: dict[str, str]) -> bool:
        return fnmatchcase(name, self.name) and all(
            key in labels and fnmatchcase(labels[key], wanted) for key, wanted in self.labels.items()
        )


class Aggregate(Section):
    interval: Duration | None = Field(
        None,
        ge=timedelta(milliseconds=1),
        description="Length of each bucket. With `by`, the members' step if it is left out.",
    )
    method: Method = Field(
        "mean",
        description="How a bucket's values become one. With `by`: `sum`, the default there, or `mean`.",
    )
    by: tuple[str, ...] | None = Field(
        None, description="Add up the series that agree in these labels; `[]` adds up all."
    )
    over: Match | None = Field(None, description="With `by`: divide by the sum of these series.")
    name: str | None = Field(None, min_length=1, description="With `by`: the name of the new series.")
    members: bool = Field(True, description="With `by`: score the series that are added up as well.")

    @model_validator(mode="before")
    @classmethod
    def _by_sums(cls, given: object) -> object:
        if not isinstance(given, dict) or given.get("by") is None:
            return given
        by = given["by"]
        return {"method": "sum", **given, "by": by.replace(",", " ").split() if isinstance(by, str) else by}

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.by is None and (self.over or self.name or not self.members):
            raise ValueError("over, name and members go with by; add by: [LABEL], or by: [] for all series")
        if self.by is None and not self.interval:
            raise ValueError("give an interval for buckets, or by for a sum over series")
        if self.by is not None and self.method not in ("sum", "mean"):
            raise ValueError(f"series cannot be combined by {self.method}; use sum or mean")
        return self


class Maintenance(Section):
    """One stretch between two dates, or a recurring one between two times of day."""

    start: time | datetime = Field(description="A date and time, or a time of day, in `detector.timezone`.")
    end: time | datetime = Field(description="The same; the end itself is not included.")
    days: tuple[Weekday, ...] = Field((), description="Days on which a recurring one starts; empty is all.")

    @field_validator("start", "end", mode="before")
    @classmethod
    def _as_people_write_it(cls, written: object) -> object:
        text = str(written).strip()
        if ":" not in text and "-" not in text:  # pydantic would take 1400 for seconds.
            raise ValueError(f"{text} is not a time; write 14:00, or 2026-03-01T14:00")
        return "00:00" if text == "24:00" else f"0{text}" if text[1:2] == ":" else text

    @model_validator(mode="after")
    def _ends_agree(self) -> Self:
        if type(self.start) is not type(self.end) or (self.start.tzinfo is None) != (self.end.tzinfo is None):
            raise ValueError("write start and end alike: two dates with times, or two times of day")
        if isinstance(self.start, time) and self.start.tzinfo:
            raise ValueError("a time of day follows detector.timezone; leave its offset out")
        if isinstance(self.start, datetime) and isinstance(self.end, datetime):
            if self.end <= self.start:
                raise ValueError(f"end ({self.end}) is not after start ({self.start}); swap them")
            if self.days:
                raise ValueError("days goes with times of day; leave it out, or leave the dates out")
        return self


class Rule(HoldsModel):
    match: Match = Match()
    ignore: bool = Field(False, description="Drop the series' points.")
    sensitivity: float | None = Field(None, ge=0, le=1, description="Replaces `detector.sensitivity`.")
    scorers: tuple[Literal["forest", "tadgan", "river"], ...] = Field(
        (), description="Those that may open an event; empty is all that are set up."
    )
    model: Path | None = Field(None, description="Replaces `detector.tadgan.model`.")
    direction: Literal["up", "down", "both"] = Field("both", description="Which deviations open an event.")
    min_deviation: float = Field(
        0, ge=0, description="Smallest distance from the expected value that counts."
    )
    min_relative_deviation: float = Field(0, ge=0, description="The same, as a share of it: 0.2 is 20%.")
    min_duration: Duration = Field(timedelta(0), description="How long an anomaly lasts before it opens.")
    hold_level_shift: bool = Field(False, description="Keep a lasting step open until the old level is back.")
    limit: FiniteFloat | Literal["off"] | None = Field(
        None, description="Steady change that will reach it within a day is an event. Overrides the name."
    )
    type: Literal["counter", "gauge"] | None = Field(None, description="Overrides the producer and the name.")
    aggregate: Aggregate | None = Field(None, description="Score buckets instead of single points.")
    gaps_as_zero: bool = Field(False, description="A missing step or an empty bucket counts as 0.")
    no_data: Literal["auto", "off"] | Duration = Field(
        "auto", description="Silence that opens a `no_data` event: `auto`, `off` or a duration."
    )
    maintenance: tuple[Maintenance, ...] = Field(
        (),
        description="Times that neither alert nor are learned. A rule with nothing else hides no later one.",
    )

    @property
    def is_only_maintenance(self) -> bool:
        return self.model_dump(exclude_defaults=True, exclude={"match"}).keys() == {"maintenance"}

    @property
    def combines(self) -> bool:
        """Whether it makes a sum, a mean or a ratio of the series that it matches."""
        return self.aggregate is not None and self.aggregate.by is not None

    @field_validator("no_data", "limit", mode="before")
    @classmethod
    def _false_is_off(cls, written: object) -> object:
        return "off" if str(written).lower() in ("false", "no", "never") else written

    @field_validator("limit", mode="before")
    @classmethod
    def _on_is_no_number(cls, written: object) -> object:
        if written is True:  # YAML reads `on` so, and pydantic would take it for 1.
            raise ValueError("write the number that must not be reached, or off")
        return written


def check_scorers(rules: tuple[Rule, ...], detector: DetectorConfig) -> None:
    for rule in rules:
        if rule.model and rule.scorers and "tadgan" not in rule.scorers:
            raise ValueError(
                f"a rule names the model {rule.model}, but its scorers lack tadgan; add it there"
            )
        for name, model in (("tadgan", rule.model or detector.tadgan.model), ("river", detector.river.model)):
            if name in rule.scorers and not model:
                raise ValueError(
                    f"a rule's scorers name {name}, but it has no model; set detector.{name}.model"
                )
