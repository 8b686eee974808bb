"""Arguments, exit statuses and error printing. Commands are imported late, so --help is quick."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from streamdetect import __version__
from streamdetect.cli.arguments import add_commands
from streamdetect.cli.stdout import checked_stdout
from streamdetect.types.errors import StreamdetectError

if TYPE_CHECKING:
    from streamdetect.config import Config

# `check` scores nothing, but must not pass a config that `run` would refuse.
_NEED_THE_MODEL = ("run", "demo", "detect", "check")


def build_parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--config", type=Path, metavar="FILE", help="a YAML file of settings")
    shared.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="one setting; wins over all others"
    )
    parser = argparse.ArgumentParser(
        prog="streamdetect", description="Anomaly detection for metric streams on Kafka."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary, parents=[shared])
        command.set_defaults(needs_model=name in _NEED_THE_MODEL)
        return command

    add_commands(add_command)
    return parser


def _read_config(arguments: argparse.Namespace) -> "Config":
    from streamdetect.config.sources import load_config

    config = load_config(arguments.config, os.environ, arguments.set)
    if config.input.format != "auto":
        from streamdetect.inputs.formats.registry import check_format

        check_format(config.input.format)
    if arguments.needs_model and (config.detector.tadgan.model or any(rule.model for rule in config.rules)):
        from streamdetect.tadgan.files import read_model

        read_model(config)
    return config


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("streamdetect").setLevel(logging.INFO)
    try:
        with checked_stdout():
            arguments = build_parser().parse_args(argv)
            arguments.read_config = partial(_read_config, arguments)
            arguments.command(arguments, arguments.read_config())
    except StreamdetectError as error:
        from streamdetect.outputs.terminal import printable

        print("streamdetect:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        pass  # The reader, such as `head`, has enough.
    except KeyboardInterrupt:
        return 130
    return 0
