"""Settings of the engine."""

from datetime import timedelta

from pydantic import Field

from streamdetect.domain.config.base import Duration, Section, ZoneName
from streamdetect.domain.config.tadgan import TadganConfig


class ForestConfig(Section):
    window_size: int = Field(48, ge=8, le=128, description="Points in the window that the views describe.")
    n_trees: int = Field(24, ge=4, le=256, description="Trees in each series' forest.")
    max_depth: int = Field(3, ge=2, le=10, description="Cuts from a tree's root to its leaves.")
    sample_frac: float = Field(0.38, ge=0.05, le=1, description="Share of the remembered windows per tree.")
    refit_every: int = Field(256, ge=16, le=65_536, description="Points between refits.")


class DetectorConfig(Section):
    sensitivity: float = Field(0.5, ge=0, le=1, description="0 to 1; higher gives more events.")
    timezone: ZoneName = Field("UTC", description="Whose clock the daily and weekly patterns follow.")
    forest: ForestConfig = ForestConfig()
    tadgan: TadganConfig = TadganConfig()


class SeriesConfig(Section):
    max_per_partition: int = Field(
        100_000, ge=1, description="Most series in one partition or one `detect`; each channel counts as one."
    )
    expire_after: Duration = Field(
        timedelta(days=7), gt=timedelta(0), description="Silence after which a series is forgotten."
    )
