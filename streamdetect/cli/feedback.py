"""`feedback` and `silence`: each writes to the feedback topic and says what came of it, or lists it."""

import sys
from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from streamdetect.cli.feedback_topic import FeedbackTopic
from streamdetect.daemon.clock import wall_clock
from streamdetect.engine.windows import new_silence
from streamdetect.outputs.terminal import json_line, printable
from streamdetect.types.answers import Answer, Deviation, Feedback, Silence, Verdict, checked_id, only_one
from streamdetect.types.errors import UsageError
from streamdetect.types.events import Event
from streamdetect.types.times import to_datetime, to_micros

_LONGEST_TEXT = 1_000
_EFFECTS = {
    "fine": "The like of it stays quiet on {} series; something clearly worse still alerts.",
    "real": "It will not be learned as normal on {} series.",
    "undo": "It no longer holds for {} series.",
}
_FEEDBACK_ROW = "{:<19}  {:<8}  {:<7}  {:<8}  {}"
_SILENCE_ROW = "{:<19}  {:<19}  {:<8}  {}  {}"


def give_feedback(topic: FeedbackTopic, written: str, verdict: Verdict) -> None:
    id, now = checked_id(written), to_datetime(wall_clock())
    earlier = {each.id: each for each in _standing(topic.answers()) if each.id.startswith(id)}
    if verdict == "undo" or not (found := topic.find(id)):
        what, fix = "event or incident", "copy it from the page or from `streamdetect tail`"
        if verdict == "undo":
            what, fix = "feedback", "`streamdetect feedback --list` shows all"
        feedback = replace(only_one(earlier, id, what, fix), verdict=verdict, time=now)
    else:
        message = only_one(found, id, "event or incident")
        feedback = Feedback(message.id, verdict, now, "incident", message.summary[:_LONGEST_TEXT])
        if isinstance(message, Event):
            feedback = replace(feedback, of="event", deviations=[Deviation.of(message)])
    receipt = topic.send(feedback)
    said = (
        f"Took back the feedback on the {feedback.of}"
        if verdict == "undo"
        else f"Called {verdict}: the {feedback.of}"
    )
    _say(f"{said} {feedback.id} ({feedback.summary})")
    if isinstance(receipt, str):
        _say(receipt)
    elif not receipt.series and feedback.of == "incident" and verdict != "undo":
        _say(
            "The daemon no longer knows its series, so nothing changes. Give feedback on its events instead."
        )
    else:
        _say(_EFFECTS[verdict].format(f"{receipt.series or 1:,}"))
        if receipt.closed:
            _say(f"Closed {receipt.closed:,} open event{'s' * (receipt.closed > 1)}.")
    if verdict != "undo":
        _say(f"To take it back: streamdetect feedback {feedback.id} undo")


def start_silence(topic: FeedbackTopic, silence: Silence) -> None:
    receipt = topic.send(silence)
    _say(f"Silenced {silence.matcher} until {_moment(silence.end)} UTC, as {silence.id}")
    if isinstance(receipt, str):
        _say(receipt)
    elif receipt.series:
        _say(f"It mutes {receipt.series:,} series now, and any that appear later.")
    else:
        _say("No series matches now, so check the matcher. It mutes any that appear later.")
    _say(f"To end it early: streamdetect silence --end {silence.id}")


def checked_silence(matcher: str, duration: str, comment: str) -> Silence:
    if len(comment) > _LONGEST_TEXT:
        raise UsageError(f"the comment is longer than {_LONGEST_TEXT:,} characters; shorten it")
    matcher, comment = (text.encode(errors="replace").decode() for text in (matcher, comment))
    return new_silence(matcher, to_datetime(wall_clock()), duration, comment)


def end_silence(topic: FeedbackTopic, written: str) -> None:
    id, now = checked_id(written), wall_clock()
    found = {
        each.id: each for each in topic.answers() if isinstance(each, Silence) and each.id.startswith(id)
    }
    silence = only_one(found, id, "silence", "`streamdetect silence --list` shows all")
    if to_micros(silence.end) <= now:
        _say(
            f"The silence {silence.id} of {silence.matcher} has already ended, at {_moment(silence.end)} UTC."
        )
        return
    receipt = topic.send(replace(silence, end=to_datetime(now)))
    _say(f"Ended the silence {silence.id} of {silence.matcher}")
    _say(
        receipt
        if isinstance(receipt, str)
        else f"What is still wrong on its {receipt.series:,} series alerts."
    )


def show(topic: FeedbackTopic, kind: type[Answer], everything: bool, format: str) -> None:
    """What is in force of one kind, or with `everything` all that was ever given of both."""
    answers, now = topic.answers(), wall_clock()
    if not everything and kind is Feedback:
        answers = [*_standing(answers)]
    elif not everything:
        answers = [each for each in answers if isinstance(each, Silence) and to_micros(each.end) > now]
    if format == "jsonl":
        for answer in topic.with_receipts(answers):
            print(json_line(answer, sys.stdout.encoding or "utf-8"))
        return
    if not answers:
        print("No feedback stands." if kind is Feedback else "No silence is on.", file=sys.stderr)
    if feedback := [each for each in answers if isinstance(each, Feedback)]:
        _say(_FEEDBACK_ROW.format("GIVEN (UTC)", "ID", "VERDICT", "ON", "SUMMARY"))
        for each in feedback:
            _say(
                _FEEDBACK_ROW.format(
                    _moment(each.time), each.id[:8], each.verdict, each.of or "", each.summary
                )
            )
    if silences := [each for each in answers if isinstance(each, Silence)]:
        _say(_SILENCE_ROW.format("FROM (UTC)", "UNTIL", "ID", "MATCHER", "COMMENT"))
        for one in silences:
            _say(
                _SILENCE_ROW.format(
                    _moment(one.start), _moment(one.end), one.id[:8], one.matcher, one.comment
                )
            )


def _standing(answers: Iterable[Answer]) -> list[Feedback]:
    latest = {each.id: each for each in answers if isinstance(each, Feedback)}
    return [each for each in latest.values() if each.verdict != "undo"]


def _moment(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}" if time else ""


def _say(line: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(line.rstrip()).encode(encoding, "backslashreplace").decode(encoding))
