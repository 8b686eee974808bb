"""The files of `detect --feedback`: lines that `--list --format jsonl` has printed, or that someone typed."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from streamdetect.cli.origin import Origin
from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.engine.selector import Selector
from streamdetect.engine.windows import new_silence
from streamdetect.incidents.local import LocalStage, identify
from streamdetect.outputs.problems import ProblemLog
from streamdetect.types.answers import Answer, Deviation, Feedback, Silence, checked_id, only_one
from streamdetect.types.errors import UsageError
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident
from streamdetect.types.times import in_utc, to_micros

_log = logging.getLogger(__name__)

_LONGEST_LINE = 64 << 20
_FEEDBACK = re.compile(
    r"(?i)(?:(?:streamdetect\s+)?feedback\s+)?(\w+)[\s,;]+(\w+)(?:[\s,;]+(?:at\s+)?([^#]*?))?[\s,;]*(#.*)?"
)
_SILENCE = re.compile(r"(?i)silence\s(.+)\sfrom\s([\d\s:.+TZUC-]+)\sfor\s([^#]+)(#.*)?")
_FORMS = """write `5d1c0b6e fine`, or `silence {zone="c"} from 2026-03-01T12:00Z for 2h`"""


class _Unlogged(ProblemLog):
    def report(self, reason: str, detail: str) -> None:
        """The second pass tells of them."""


def read_answers(paths: Sequence[Path], origin: Origin, config: Config) -> list[Answer]:
    """Ready for `Engine.schedule`."""
    answers = [answer for path in paths for answer in _read(path)]
    bare = [each for each in answers if isinstance(each, Feedback) and not each.deviations]
    if not bare:
        return answers
    if origin.is_endless or not all(Path(path).is_file() or Path(path).is_dir() for path in origin.paths):
        raise UsageError(
            f"finding the id {bare[0].id} takes a pass of its own, and a stream can be read only once; "
            "save it to a file, or use what `streamdetect feedback --list --format jsonl` prints"
        )
    whole = [each for each in answers if isinstance(each, Silence) or each.deviations]
    found = _find(bare, whole, origin, config)
    for feedback in bare:
        own = {id: each for id, each in found.items() if id.startswith(feedback.id)}
        if not own and feedback.of:  # It was listed, and the list may reach further than this input.
            _log.warning("Passing over the feedback on %s, which this input does not give", feedback.id)
            continue
        fix = "`detect` and `detect --incidents` print the ids that this input gives"
        whole.append(_timed(feedback, *only_one(own, feedback.id, "event or incident", fix)))
    return whole


def _read(path: Path) -> Iterator[Answer]:
    try:
        with path.expanduser().open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
                try:
                    yield from _parse(line.strip())
                except (ValueError, RecursionError, UsageError) as error:
                    raise UsageError(f"{path}, line {number}: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}; check the path after --feedback") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as that") from None


def _parse(line: str) -> Iterator[Answer]:
    words = " ".join(line.replace('"', " ").split())
    if not words.strip(",; ") or line.startswith("#") or re.match(r"(?i)id[ ,;]+verdict\b", words):
        return
    if line.startswith("{"):
        try:
            answer = _from_json(msgspec.json.decode(line))
        except msgspec.MsgspecError as error:
            raise UsageError(f"{error}; keep each object on one line, or {_FORMS}") from None
    elif len(line) < 20_000 and (silence := _SILENCE.fullmatch(line)):
        matcher = silence[1].strip()
        matcher = matcher[1:-1] if matcher[:1] == matcher[-1:] == "'" else matcher
        answer = new_silence(matcher, _time(silence[2]), silence[3])
    elif len(words) < 200 and (typed := _FEEDBACK.fullmatch(words)) and typed[1].lower() != "silence":
        if (verdict := typed[2].lower()) not in ("fine", "real", "undo"):
            raise UsageError(f"{typed[2]!r} is not fine, real or undo; {_FORMS}")
        answer = msgspec.convert(
            {"id": typed[1], "verdict": verdict, "time": (typed[3] and _time(typed[3])) or None}, Feedback
        )
    else:
        raise UsageError(f"cannot read {line[:60]!r}; {_FORMS}")
    if isinstance(answer, Silence):
        Selector(answer.matcher)
    yield answer if isinstance(answer, Silence) else replace(answer, id=checked_id(answer.id))


def _from_json(fields: dict[str, Any]) -> Answer:
    kind: type[Answer] = Silence if "matcher" in fields else Feedback
    if unknown := fields.keys() - {"type", *kind.__struct_fields__}:
        raise UsageError(f"{min(unknown)!r} is no key here; use {', '.join(kind.__struct_fields__[:4])}")
    if kind is Feedback:
        return msgspec.convert(fields, Feedback)
    return msgspec.convert({"id": str(fields)} | fields, Silence)


def _time(written: str) -> datetime:
    try:
        return in_utc(datetime.fromisoformat(written.upper().strip().removesuffix("UTC").strip()))
    except (ValueError, OverflowError):
        raise UsageError(f"{written.strip()!r} is no time; write it as 2026-03-01T12:00Z") from None


def _find(
    wanted: list[Feedback], others: list[Answer], origin: Origin, config: Config
) -> dict[str, tuple[Feedback, Event | Incident]]:
    """Scores the input once, for the deviations and the last message of each id."""
    engine, ids = Engine(config), tuple(each.id for each in wanted)
    found: dict[str, tuple[Feedback, Event | Incident]] = {}
    engine.schedule(others)

    def note(message: Event | Incident) -> None:
        told = [message] if isinstance(message, Event) else []
        with suppress(UsageError):  # A long batch can hold more incidents than the stage remembers.
            found[message.id] = identify(Feedback(message.id, "fine"), engine, stage, told), message

    def follow(events: list[Event]) -> None:
        messages: list[Event | Incident] = [*events, *stage.take_incidents()]
        for message in messages:
            if message.id.startswith(ids):
                note(message)

    _log.info("Finding the events and incidents that the feedback names")
    with origin.open(config, _Unlogged()) as parts:
        stage = LocalStage(engine, hold=len(parts) > 1)
        for part in parts:
            for batch in part.batches():
                follow(stage.follow(engine.step(batch) + engine.sweep(in_order=True)))
            follow((stage.finish if part is parts[-1] else stage.follow)(engine.finish()))
    for _, message in list(found.values()):
        if message.type != "closed":
            note(message)
    return found


def _timed(given: Feedback, known: Feedback, last: Event | Incident) -> Feedback:
    """With no time, `real` holds from the start of what it names, and the others from its end."""
    end = to_micros(last.time) if last.type == "closed" else max(d.start + d.lasted for d in known.deviations)

    def timed(deviation: Deviation) -> Deviation:
        after = to_micros(given.time) if given.time else deviation.start if given.verdict == "real" else end
        ongoing = deviation.ongoing or after <= deviation.start + deviation.lasted
        return replace(deviation, after=after, ongoing=ongoing, learned=deviation.learned and after >= end)

    return replace(known, verdict=given.verdict, time=given.time, deviations=[*map(timed, known.deviations)])
