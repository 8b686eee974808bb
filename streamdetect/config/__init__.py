"""The whole config, a file for each group of sections."""

from typing import Self

from pydantic import Field, model_validator

from streamdetect.config.base import Section
from streamdetect.config.daemon import HttpConfig, KafkaConfig, OutputConfig, StateConfig
from streamdetect.config.detector import DetectorConfig, SeriesConfig
from streamdetect.config.files import FilesConfig
from streamdetect.config.input import InputConfig
from streamdetect.config.monitoring import AlertmanagerConfig, MetricsConfig
from streamdetect.config.rules import Rule, check_scorers
from streamdetect.config.tadgan import AnalyzeConfig, TrainConfig


class Config(Section):
    kafka: KafkaConfig = KafkaConfig()
    input: InputConfig = InputConfig()
    output: OutputConfig = OutputConfig()
    state: StateConfig = StateConfig()
    http: HttpConfig = HttpConfig()
    metrics: MetricsConfig = MetricsConfig()
    alertmanager: AlertmanagerConfig = AlertmanagerConfig()
    files: FilesConfig = FilesConfig()
    detector: DetectorConfig = DetectorConfig()
    series: SeriesConfig = SeriesConfig()
    train: TrainConfig = TrainConfig()
    analyze: AnalyzeConfig = AnalyzeConfig()
    rules: tuple[Rule, ...] = Field((), description="Per-series overrides; the first match wins.")

    @model_validator(mode="after")
    def _chosen_scorers_exist(self) -> Self:
        check_scorers(self.rules, self.detector)
        return self
