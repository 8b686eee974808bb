"""Where points come from, and how they are written."""

from pydantic import Field

from streamdetect.domain.config.base import Section


class InputConfig(Section):
    topic: str | tuple[str, ...] = Field("metrics", description="The topic of points, or a list of them.")
    format: str = Field("auto", description="How messages are written.")

    @property
    def topics(self) -> tuple[str, ...]:
        return (self.topic,) if isinstance(self.topic, str) else self.topic
