"""Settings of the engine."""

from datetime import timedelta
from typing import Literal, Self

from pydantic import Field, model_validator

from streamdetect.config.base import Duration, Section, ZoneName
from streamdetect.config.tadgan import TadganConfig


class ForestConfig(Section):
    window_size: int = Field(48, ge=8, le=128, description="Points in the window that the features describe.")
    n_trees: int = Field(8, ge=4, le=256, description="Trees in each series' forest.")
    max_depth: int = Field(4, ge=2, le=10, description="Cuts from a tree's root to its leaves.")
    sample_frac: float = Field(0.5, ge=0.05, le=1, description="Share of the remembered windows per tree.")
    refit_every: int = Field(256, ge=16, le=65_536, description="Points between refits.")


RiverModel = Literal[
    "HalfSpaceTrees",
    "LODA",
    "LocalOutlierFactor",
    "OneClassSVM",
    "GaussianScorer",
    "StandardAbsoluteDeviation",
]
_RIVER_PARAMETERS = {
    "HalfSpaceTrees": ("n_trees", "height", "seed"),
    "LODA": ("n_bins", "n_random_cuts", "seed"),
    "LocalOutlierFactor": ("n_neighbors",),
    "OneClassSVM": ("nu",),
}


class RiverConfig(Section):
    model: RiverModel | None = Field(None, description="One of river's detectors, as a further scorer.")
    history: int = Field(512, ge=256, le=4096, description="Recent points that each model is built from.")
    refit_every: int = Field(256, ge=16, le=4096, description="Points after which a fresh model is built.")
    n_trees: int = Field(10, ge=1, le=100, description="HalfSpaceTrees: trees.")
    height: int = Field(6, ge=3, le=10, description="HalfSpaceTrees: cuts from a root to its leaves.")
    n_bins: int = Field(10, ge=2, le=256, description="LODA: bins in each histogram.")
    n_random_cuts: int = Field(12, ge=1, le=256, description="LODA: histograms.")
    n_neighbors: int = Field(5, ge=2, le=32, description="LocalOutlierFactor: neighbours.")
    nu: float = Field(0.1, gt=0, le=1, description="OneClassSVM: the bound on the share of outliers.")
    seed: int = Field(0, ge=0, lt=2**32, description="HalfSpaceTrees and LODA: for their random cuts.")

    @property
    def parameters(self) -> dict[str, float]:
        """For the constructor of `model`."""
        return {name: getattr(self, name) for name in _RIVER_PARAMETERS.get(self.model or "", ())}

    @model_validator(mode="after")
    def _parameters_fit_the_model(self) -> Self:
        for model, names in _RIVER_PARAMETERS.items() if self.model else ():
            for name in names:
                if (
                    name not in self.parameters
                    and getattr(self, name) != RiverConfig.model_fields[name].default
                ):
                    raise ValueError(f"{name} is a parameter of {model}, not of {self.model}; leave it out")
        return self


class DetectorConfig(Section):
    sensitivity: float = Field(0.5, ge=0, le=1, description="0 to 1; higher gives more events.")
    timezone: ZoneName = Field("UTC", description="Whose clock the daily and weekly patterns follow.")
    forest: ForestConfig = ForestConfig()
    tadgan: TadganConfig = TadganConfig()
    river: RiverConfig = RiverConfig()


class SeriesConfig(Section):
    max_per_partition: int = Field(
        100_000, ge=1, description="Most series in one partition or one `detect`; each channel counts as one."
    )
    expire_after: Duration = Field(
        timedelta(days=7), gt=timedelta(0), description="Silence after which a series is forgotten."
    )
