"""Arguments of `detect`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from streamdetect.cli.arguments.origin import add_origin

if TYPE_CHECKING:
    from streamdetect.config import Config


def add_commands(add_command: Callable[[str, str], ArgumentParser]) -> None:
    """Each command sets the default `command`, which is called with the arguments and the config."""
    detect = add_command("detect", "Print the events that `run` would publish for files or Prometheus.")
    add_origin(detect)
    detect.add_argument("--incidents", action="store_true", help="print incidents in place of events")
    detect.add_argument("--format", choices=("table", "jsonl"), default="table", help="default: table")
    detect.add_argument("--scores", type=Path, metavar="OUT.csv", help="also write each point's score")
    detect.add_argument("--report", type=Path, metavar="OUT.html", help="also write a page of charts")
    detect.add_argument(
        "--feedback",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="feedback and silences to heed",
    )
    detect.set_defaults(command=_detect)


def _detect(arguments: Namespace, config: "Config") -> None:
    from streamdetect.cli.detect import detect
    from streamdetect.cli.feedback_file import read_answers
    from streamdetect.cli.origin import Origin

    origin = Origin(arguments)
    answers = read_answers(arguments.feedback, origin, config)
    detect(origin, config, arguments.format, arguments.scores, arguments.report, arguments.incidents, answers)
