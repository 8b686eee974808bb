"""The silences that are on and the feedback that stands, each with the command that takes it back."""

from collections.abc import Iterator

from streamdetect.config import Config
from streamdetect.outputs.commands import taking_back
from streamdetect.outputs.page.shapes import AnswerList, AnswerRow, clipped
from streamdetect.outputs.page.tense import in_the_past
from streamdetect.outputs.status import Status
from streamdetect.types.answers import Silence

_MOST_OF_A_KIND = 50


def listed(status: Status, config: Config) -> AnswerList:
    return AnswerList(len(status.silences) + len(status.feedback), list(_rows(status, config)))


def silence_text(silence: Silence) -> str:
    comment = f" ({clipped(silence.comment)})" if silence.comment else ""
    return f"{clipped(silence.matcher)} until {silence.end:%Y-%m-%d %H:%M:%S} UTC{comment}"


def _rows(status: Status, config: Config) -> Iterator[AnswerRow]:
    for silence in sorted(status.silences, key=lambda each: each.end)[:_MOST_OF_A_KIND]:
        yield AnswerRow("silenced", silence_text(silence), taking_back(silence, config))
    for feedback in reversed(status.feedback[-_MOST_OF_A_KIND:]):
        yield AnswerRow(
            feedback.verdict, clipped(in_the_past(feedback.summary)), taking_back(feedback, config)
        )
