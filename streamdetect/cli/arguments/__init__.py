"""The arguments of the commands. Nothing heavy is imported here, so --help is quick."""

from argparse import ArgumentParser
from collections.abc import Callable

from streamdetect.cli.arguments import check, daemon, detect, feedback, hindsight


def add_commands(add_command: Callable[[str, str], ArgumentParser]) -> None:
    for group in (daemon, feedback, detect, hindsight, check):
        group.add_commands(add_command)
