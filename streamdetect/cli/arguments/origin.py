"""Where `detect` and `replay` read their points: files, or a Prometheus server."""

from argparse import ArgumentParser


def add_origin(command: ArgumentParser) -> None:
    """`cli.origin.Origin` takes what these give."""
    command.add_argument(
        "files", nargs="*", metavar="FILE", help="a table, an export or a message a line; - is standard input"
    )
    server = command.add_argument_group("a Prometheus server in place of files (logins: input.prometheus.*)")
    server.add_argument("--prometheus", metavar="URL", help="its address, such as http://localhost:9090")
    server.add_argument(
        "--query",
        action="append",
        metavar="PROMQL",
        help="what to read; repeatable; NAME=PROMQL names the result",
    )
    server.add_argument("--since", metavar="WHEN", help="a duration ago, or a date and time (default: 14d)")
    server.add_argument("--until", metavar="WHEN", help="likewise (default: now)")
    server.add_argument(
        "--step", metavar="DURATION", help="time between points (default: as stored; 1m for an expression)"
    )
    server.add_argument("--follow", action="store_true", help="then go on reading new points, until stopped")
