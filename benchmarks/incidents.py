"""How well incidents do on made-up fleets, and what their stage costs.

    python -m benchmarks.incidents scenarios [--hosts 24 120] [--seeds 100 110]
    python -m benchmarks.incidents application [--seeds 100 150]
    python -m benchmarks.incidents cost [--hosts 20004]

Seeds under 100 are for tuning, and the others for published figures.
"""

import argparse
import time

import msgspec

from streamdetect.incidents.collector import Collector, compile_kernels
from streamdetect.incidents.correlator import Correlator
from streamdetect.incidents.evidence import Evidence
from streamdetect.types.times import MINUTE, SECOND
from tests.incidents.fleets import Fleet, detect, pages, pieces, shortfalls
from tests.incidents.scenarios import SCENARIOS, application
from tests.points import engine

STEPS = (MINUTE, 10 * SECOND, 5 * MINUTE, SECOND)


def scenarios(sizes, seeds):
    for name, scenario in SCENARIOS.items():
        for hosts in sizes:
            wrong = {}
            for seed in seeds:
                fleet = Fleet(seed, step=STEPS[seed % 4], staggered=seed % 3 == 1)
                scenario(fleet, hosts)
                if found := shortfalls(fleet, detect(fleet.batch())[0]):
                    wrong[seed] = found
            print(
                f"{name}, {hosts} hosts: {len(seeds) - len(wrong)} of {len(seeds)} right",
                wrong or "",
                flush=True,
            )


def faulty_service(seeds):
    """Five minutes of history at 1 s, and five of the fault."""
    leads = alone = both = 0
    for seed in seeds:
        fleet = Fleet(seed, 600, SECOND)
        faulty = application(fleet)
        opened = pages(detect(fleet.batch())[0])
        first = next((page for page in opened if fleet.point(page) >= 300), None)
        led = bool(first and first.top[0].labels["service"] == faulty)
        leads, alone, both = leads + led, alone + (len(opened) == 1), both + (led and len(opened) == 1)
        if not led or len(opened) != 1:
            print(seed, faulty, [(fleet.point(page), page.summary) for page in opened])
    print(
        f"Of {len(seeds)}: the service leads the first page in {leads}, one page in {alone}, both in {both}"
    )


def cost(hosts):
    """CPU time a point, for a fleet that starts, and in which a quarter slows down for a while."""
    fleet = Fleet(100, 200, 10 * SECOND, staggered=True).add_hosts(hosts)
    fleet.scale({"tier": "cart"}, ["delay"], 150, 20, 1.3)
    batch, spent, sent, incidents = fleet.batch(), {"engine": 0.0, "collector": 0.0, "correlator": 0.0}, 0, []
    compile_kernels()

    def timed(part, function, *arguments):
        start = time.process_time()
        result = function(*arguments)
        spent[part] += time.process_time() - start
        return result

    class Timed(Collector):
        def scored(self, *arguments):
            timed("collector", super().scored, *arguments)

        def added(self, *arguments):
            timed("collector", super().added, *arguments)

        def announced(self, *arguments):
            timed("collector", super().announced, *arguments)

    scorer, correlator, decode = (
        engine(series={"max_per_partition": 10**7}),
        Correlator(),
        msgspec.msgpack.decode,
    )
    collector = Timed(scorer, data_clock=True)
    for piece in pieces(batch, 10_000):
        before = spent["collector"]
        timed("engine", lambda piece=piece: (scorer.step(piece), scorer.sweep()))
        spent["engine"] -= spent["collector"] - before
        for record in timed("collector", lambda: [*map(msgspec.msgpack.encode, collector.take())]):
            sent += len(record)
            incidents += timed(
                "correlator", lambda r=record: correlator.take(0, decode(r, type=Evidence))
            ).incidents
    print(
        f"{len(fleet.sources):,} series:",
        {part: f"{1e6 * s / len(batch):.2f} µs" for part, s in spent.items()},
    )
    print(
        f"{sent / len(batch):.1f} bytes of evidence a point; {len(correlator.save()) / 1e6:.1f} MB of state"
    )
    for incident in incidents:
        print(fleet.point(incident), incident.type, incident.series_count, incident.summary)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("scenarios", "application", "cost"))
    parser.add_argument("--hosts", type=int, nargs="+")
    parser.add_argument("--seeds", type=int, nargs=2, metavar=("FIRST", "END"))
    given = parser.parse_args()
    if given.what == "scenarios":
        scenarios(given.hosts or [24, 120], range(*given.seeds or (100, 110)))
    elif given.what == "application":
        faulty_service(range(*given.seeds or (100, 150)))
    else:
        cost((given.hosts or [20_004])[0])
