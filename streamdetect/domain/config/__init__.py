"""The whole config, a file for each group of sections."""

from pydantic import Field

from streamdetect.domain.config.base import Section
from streamdetect.domain.config.daemon import HttpConfig, KafkaConfig, OutputConfig, StateConfig
from streamdetect.domain.config.detector import DetectorConfig, SeriesConfig
from streamdetect.domain.config.files import FilesConfig
from streamdetect.domain.config.input import InputConfig
from streamdetect.domain.config.rules import Rule


class Config(Section):
    kafka: KafkaConfig = KafkaConfig()
    input: InputConfig = InputConfig()
    output: OutputConfig = OutputConfig()
    state: StateConfig = StateConfig()
    http: HttpConfig = HttpConfig()
    files: FilesConfig = FilesConfig()
    detector: DetectorConfig = DetectorConfig()
    series: SeriesConfig = SeriesConfig()
    rules: tuple[Rule, ...] = Field((), description="Per-series overrides; the first match wins.")
