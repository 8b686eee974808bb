"""Arguments of `feedback` and `silence`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from streamdetect.types.errors import UsageError

if TYPE_CHECKING:
    from streamdetect.config import Config


def add_commands(add_command: Callable[[str, str], ArgumentParser]) -> None:
    feedback = add_command("feedback", "Tell the daemon that an event or an incident was fine, or real.")
    feedback.add_argument("id", nargs="?", metavar="ID", help="its id, or the start of it as tables show it")
    feedback.add_argument(
        "verdict",
        nargs="?",
        type=str.lower,
        choices=("fine", "real", "undo"),
        help="fine: close it and keep the like of it quiet; real: never learn it as normal; undo: neither",
    )
    _add_list(feedback, "the feedback that stands")
    feedback.set_defaults(command=_feedback)

    silence = add_command("silence", "Mute some series for a while, on all instances.")
    silence.add_argument("matcher", nargs="?", metavar="MATCHER", help="""as in Prometheus: '{zone="c"}'""")
    silence.add_argument("--for", dest="duration", metavar="DURATION", help="such as 30m, 2h or 1d")
    silence.add_argument("--comment", default="", metavar="TEXT", help="why, for the list")
    silence.add_argument("--end", metavar="ID", help="end a silence now")
    _add_list(silence, "the silences that are on")
    silence.set_defaults(command=_silence)


def _add_list(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("--list", action="store_true", help=f"show {what}")
    parser.add_argument("--all", action="store_true", help="list all feedback and silences, past ones too")
    parser.add_argument(
        "--format",
        choices=("table", "jsonl"),
        default="table",
        help="of the list; `detect --feedback` reads jsonl",
    )


def _feedback(arguments: Namespace, config: "Config") -> None:
    lists = arguments.list or arguments.all
    if arguments.id if lists else not arguments.verdict:
        raise UsageError(
            "write `feedback ID fine`, `feedback ID real`, `feedback ID undo` or `feedback --list`"
        )
    from streamdetect.cli import feedback
    from streamdetect.cli.feedback_topic import connect
    from streamdetect.types.answers import Feedback, checked_id

    id = "" if lists else checked_id(arguments.id)
    with connect(config) as topic:
        if lists:
            feedback.show(topic, Feedback, arguments.all, arguments.format)
        else:
            feedback.give_feedback(topic, id, arguments.verdict)


def _silence(arguments: Namespace, config: "Config") -> None:
    lists, starts = arguments.list or arguments.all, arguments.matcher is not None
    if lists + starts + bool(arguments.end) != 1 or starts != bool(arguments.duration):
        raise UsageError("""write `silence '{zone="c"}' --for 2h`, `silence --end ID` or `silence --list`""")
    from streamdetect.cli import feedback
    from streamdetect.cli.feedback_topic import connect
    from streamdetect.types.answers import Silence

    silence = starts and feedback.checked_silence(arguments.matcher, arguments.duration, arguments.comment)
    with connect(config) as topic:
        if silence:
            feedback.start_silence(topic, silence)
        elif lists:
            feedback.show(topic, Silence, arguments.all, arguments.format)
        else:
            feedback.end_silence(topic, arguments.end)
