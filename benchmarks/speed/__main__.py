"""Measures streamdetect and its peers, and writes the tables of docs/speed.md."""

import argparse
import secrets
import sys
import time
from multiprocessing import get_context

from benchmarks.speed.sections import ON_REQUEST, USUAL, run_section


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    known = f"{', '.join(USUAL)}; only if named: {', '.join(ON_REQUEST)}"
    parser.add_argument("sections", nargs="*", metavar="SECTION", default=USUAL, help=known)
    parser.add_argument("--quick", action="store_true", help="use tiny sizes, and write nothing")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a fresh one")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - {*USUAL, *ON_REQUEST}:
        parser.error(f"there is no section {min(unknown)}; choose from {known}")
    failed = []
    for name in arguments.sections:
        began = time.monotonic()
        # A process each, so that no section inherits another's memory, or ends the others by failing.
        process = get_context("spawn").Process(
            target=run_section, args=(name, arguments.quick, arguments.seed)
        )
        process.start()
        process.join()
        failed += [name] * bool(process.exitcode)
        print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
