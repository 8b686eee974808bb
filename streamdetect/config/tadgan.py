"""Settings of TadGAN's training and live scoring, and of hindsight analysis."""

from datetime import timedelta
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from streamdetect.config.base import Duration, Section

Preset = Literal["compact", "paper"]
Reduction = Literal["mean", "median", "mode", "min", "max", "sum", "count"]
Imputation = Literal["linear", "mean"]


class HoldsModel(Section):
    """A section whose `model` may name a frozen TadGAN."""

    _content: bytes = PrivateAttr(b"")

    @property
    def content(self) -> bytes:
        """The model's bytes, which are read with the config because the engine opens no file."""
        return self._content

    def attach(self, content: bytes) -> None:
        self._content = content


class TadganConfig(HoldsModel):
    model: Path | None = Field(None, description="A model from `streamdetect train`, to score the stream.")
    stride: int = Field(4, ge=1, le=1024, description="Intervals between two windows that a model scores.")


class TrainConfig(Section):
    """A null size or rate is the preset's."""

    preset: Preset = Field("compact", description="`compact` for a CPU, or `paper` as published.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed and data give the same model.")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="`auto` uses a GPU if there is one.")
    interval: Duration | None = Field(
        None, ge=timedelta(milliseconds=1), description="Length of each bucket; null infers it."
    )
    aggregate: Reduction = Field("mean", description="How a bucket's values become one.")
    impute: Imputation = Field("linear", description="What fills an empty bucket: `linear` or `mean`.")
    window_size: int = Field(100, ge=20, le=1024, multiple_of=2, description="Buckets in a window; even.")
    step_size: int = Field(1, ge=1, description="Buckets between the starts of two training windows.")
    steps: int | None = Field(None, ge=0, description="Updates of the encoder and generator.")
    epochs: int | None = Field(None, ge=1, description="Passes over the windows, instead of `steps`.")
    batch_size: int | None = Field(None, ge=1, le=4096, description="Windows in a batch.")
    critic_steps: int | None = Field(None, ge=1, le=100, description="Updates at each of the critics' turns.")
    latent_size: int | None = Field(None, ge=1, le=512, description="Numbers that encode a window.")
    learning_rate: float | None = Field(None, gt=0, le=1, description="Adam's.")
    reconstruction_weight: float | None = Field(None, ge=0, description="Of the squared error in the loss.")

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.steps is not None and self.epochs is not None:
            raise ValueError("steps and epochs both say how long to train; leave one out")
        return self


class ScoreConfig(Section):
    error: Literal["point", "area", "dtw"] = Field("dtw", description="How a reconstruction is compared.")
    score_window: int = Field(10, ge=2, le=200, description="Buckets that `area` and `dtw` compare.")
    error_smoothing: int = Field(20, ge=1, description="Buckets over which the error is averaged.")
    critic_smoothing: int = Field(50, ge=1, description="The same, for the critic's score.")
    combine: Literal["forecast", "mult", "sum", "rec"] = Field(
        "forecast", description="Joins the error with a forecast's; `mult` and `sum` with the critic."
    )
    lambda_forecast: float = Field(0.67, ge=0, le=1, description="The forecast's weight under `forecast`.")
    lambda_rec: float = Field(0.5, ge=0, le=1, description="The error's weight under `sum`.")

    @model_validator(mode="before")
    @classmethod
    def _critic_is_used(cls, given: object) -> object:
        """The default combination would ignore these keys."""
        if isinstance(given, dict) and given.keys() & {"lambda_rec", "critic_smoothing"}:
            return {"combine": "sum"} | given
        return given


class ThresholdConfig(Section):
    kind: Literal["fixed", "dynamic", "constant"] = Field("fixed", description="How the threshold is set.")
    sigmas: float = Field(4, gt=0, description="`fixed`: standard deviations above the mean score.")
    z_range: tuple[int, int] = Field((0, 12), description="`dynamic`: the sigmas that the search starts at.")
    level: float = Field(10, description="`constant`: the score to exceed.")
    window_portion: float | None = Field(
        None, gt=0, le=1, description="Share of the series under one threshold; null is the method's own."
    )
    step_portion: float = Field(0.25, gt=0, description="Share of that window by which it moves.")
    window_size: int | None = Field(None, ge=1, description="Buckets, instead of `window_portion`.")
    window_step: int | None = Field(None, ge=1, description="Buckets, instead of `step_portion`.")
    min_percent: float = Field(0, ge=0, le=1, description="How far a peak must stand above the rest.")
    padding: int = Field(50, ge=0, le=10**9, description="Buckets added on each side of an interval.")
    lower: bool = Field(False, description="Also report unusually low scores.")
    inverse: bool = Field(False, description="Report unusually low scores instead.")

    @model_validator(mode="after")
    def _range_is_usable(self) -> Self:
        if not 0 < self.z_range[1] - self.z_range[0] <= 100:
            raise ValueError("z_range needs a start and an end 1 to 100 above it, such as [0, 12]")
        return self


class WholeForestConfig(Section):
    window_size: int = Field(25, ge=1, le=1024, description="Points in a window.")
    n_trees: int = Field(100, ge=1, le=4096, description="Trees in the forest.")
    max_depth: int = Field(10, ge=1, le=16, description="Cuts from a tree's root to its leaves.")
    sample_frac: float = Field(0.5, gt=0, le=1, description="Share of the windows that grow each tree.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed and data give the same scores.")


class AnalyzeConfig(Section):
    score: ScoreConfig = ScoreConfig()
    threshold: ThresholdConfig = ThresholdConfig()
    forest: WholeForestConfig = WholeForestConfig()
