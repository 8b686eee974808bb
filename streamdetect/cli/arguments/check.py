"""Arguments of `check`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamdetect.config import Config


def add_commands(add_command: Callable[[str, str], ArgumentParser]) -> None:
    summary = "Test the config, broker, topics and rights, and show how the newest messages decode."
    add_command("check", summary).set_defaults(command=_check)


def _check(arguments: Namespace, config: "Config") -> None:
    from streamdetect.cli.check import check

    check(config)
