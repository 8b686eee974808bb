"""Arguments of `run`, `demo`, `replay` and `tail`."""

import math
import signal
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from streamdetect.cli.arguments.origin import add_origin

if TYPE_CHECKING:
    from streamdetect.config import Config


def add_commands(add_command: Callable[[str, str], ArgumentParser]) -> None:
    """Each command sets the default `command`, which is called with the arguments and the config."""
    add_command("run", "Score the input topic and publish incidents and events, until stopped.").set_defaults(
        command=_run
    )

    demo = add_command("demo", "Run on a made-up fleet with incidents; needs no broker.")
    _add_format(demo)
    printed = demo.add_mutually_exclusive_group()
    printed.add_argument("--incidents", action="store_true", help="print incidents (default for a table)")
    printed.add_argument("--events", action="store_true", help="print events (default for jsonl)")
    demo.add_argument("--seconds", type=_positive, metavar="N", help="stop after N seconds")
    demo.add_argument("--feed", action="store_true", help="only write the fleet to the broker's input topic")
    demo.set_defaults(command=_demo)

    replay = add_command(
        "replay", "Write points from files or Prometheus to the input topic, keyed by series."
    )
    add_origin(replay)
    replay.add_argument(
        "--history",
        action="store_true",
        help="let the points teach series that are live already, and page nobody",
    )
    replay.add_argument(
        "--speed", type=_positive, metavar="N", help="N times as fast as recorded (default: no pauses)"
    )
    replay.set_defaults(command=_replay)

    tail = add_command("tail", "Print events or incidents as they are published.")
    _add_format(tail)
    tail.add_argument("--incidents", action="store_true", help="print incidents in place of events")
    tail.add_argument("--from-start", action="store_true", help="begin with the oldest one on the topic")
    tail.set_defaults(command=_tail)


def _add_format(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "jsonl"), default="table", help="default: table")


def _positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number above 0")


def _run(arguments: Namespace, config: "Config") -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A reload that comes too early must not end it.
    from streamdetect.cli.run import run

    run(config, arguments.read_config)


def _demo(arguments: Namespace, config: "Config") -> None:
    if arguments.feed:
        from streamdetect.cli.demo_feed import feed

        feed(arguments.seconds, config)
    else:
        from streamdetect.cli.demo import demo

        incidents = arguments.incidents or (arguments.format == "table" and not arguments.events)
        demo(arguments.format, incidents, arguments.seconds, config)


def _replay(arguments: Namespace, config: "Config") -> None:
    from streamdetect.cli.origin import Origin
    from streamdetect.cli.replay import replay

    replay(Origin(arguments), arguments.speed, arguments.history, config)


def _tail(arguments: Namespace, config: "Config") -> None:
    from streamdetect.cli.tail import tail

    tail(arguments.format, arguments.incidents, arguments.from_start, config)
