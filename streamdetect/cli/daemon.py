"""Arguments of the daemon commands."""

from argparse import ArgumentParser
from collections.abc import Callable


def add_commands(add_command: Callable[[str, str], ArgumentParser]) -> None:
    """Each command sets the default `command`, which is called with the arguments and the config."""
