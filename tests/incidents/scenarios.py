"""What can happen to a fleet. Each takes an empty `Fleet` and a number of hosts, a multiple of 12."""

import numpy as np

from tests.incidents.fleets import TIERS, Fault, host

SCENARIOS = {}
POD_METRICS = ("throughput", "delay", "failures")


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def _when(fleet):
    return fleet.points - int(fleet.random.integers(90, 110))


def _any_host(fleet, hosts, tier=0):
    return {"k8s.node": f"n{4 * fleet.random.integers(hosts // 4) + tier}"}


@scenario
def healthy(fleet, hosts):
    fleet.add_hosts(hosts)


@scenario
def one_host_goes_wrong(fleet, hosts):
    start, faulty = _when(fleet), _any_host(fleet, hosts)
    fleet.add_hosts(hosts).scale(faulty, ["cpu", "delay", "failures"], start, 25, 2.2)
    fleet.faults = [Fault(start, 3, faulty)]


@scenario
def one_series_has_an_outage(fleet, hosts):
    start, faulty = _when(fleet), _any_host(fleet, hosts)
    fleet.add_hosts(hosts).scale(faulty, ["throughput"], start, 40, 0.0)
    fleet.faults = [Fault(start, 20, faulty)]


@scenario
def a_tier_is_a_little_slow(fleet, hosts):
    """By two standard deviations, on at least 12 hosts."""
    start = _when(fleet)
    fleet.add_hosts(max(hosts, 48)).scale({"tier": "cart"}, ["delay"], start, 40, 1.2)
    fleet.faults = [Fault(start, 15, {"tier": "cart"})]


@scenario
def a_fault_spreads(fleet, hosts):
    start = _when(fleet)
    fleet.add_hosts(hosts)
    for place, number in enumerate(range(1, hosts, 4)):
        delay = min(8 * place, 24)
        fleet.scale(host(number), ["delay", "failures"], start + delay, 50 - delay, 4)
    fleet.faults = [Fault(start, 5, {"tier": "cart"})]


@scenario
def two_faults_at_once(fleet, hosts):
    start, one, other = _when(fleet), _any_host(fleet, hosts), _any_host(fleet, hosts, 2)
    fleet.add_hosts(hosts).scale(one, ["delay", "failures"], start, 30, 4)
    fleet.scale(other, ["cpu", "heap"], start, 30, 1.8)
    fleet.faults = [Fault(start, 8, one), Fault(start, 8, other)]


@scenario
def two_like_faults_at_once(fleet, hosts):
    start = _when(fleet)
    for faulty in ({"k8s.node": "n0"}, {"k8s.node": "n5"}):
        (fleet if fleet.sources else fleet.add_hosts(hosts)).scale(faulty, ["cpu", "delay"], start, 30, 3)
        fleet.faults.append(Fault(start, 8, faulty))


@scenario
def a_host_dies(fleet, hosts):
    start, dead = _when(fleet), _any_host(fleet, hosts)
    fleet.add_hosts(hosts).scale(dead, [], start, 200, np.nan)
    fleet.add_server(host(hosts + 1), "cart", slice(start - 3, None))  # Of another tier, so no successor.
    fleet.faults = [Fault(start, 7, dead)]


@scenario
def a_site_goes_down(fleet, hosts):
    start = _when(fleet)
    fleet.add_hosts(hosts).scale({}, ["cpu", "throughput"], start, 30, 1.5)
    fleet.scale({"site": "y"}, [], start, 30, np.nan)
    fleet.faults = [Fault(start, 7, {"site": "y"})]


@scenario
def the_collector_stops(fleet, hosts):
    start = _when(fleet)
    fleet.add_hosts(hosts).scale({}, [], start, 30, np.nan)
    fleet.faults = [Fault(start, 7, {})]


@scenario
def a_rolling_restart(fleet, hosts):
    start, gap = _when(fleet), int(fleet.random.integers(1, 4))
    fleet.add_hosts(hosts).harmless = 1
    for number in range(hosts):
        at = start + gap * (number * 24 // max(hosts, 24))
        fleet.scale(host(number), ["cpu", "delay"], at, 2, 2.5)


def _deploy(fleet, hosts, worse):
    """Two applications have pods on the hosts. One is rolled out within six points, onto any hosts."""
    start, count = _when(fleet), max(hosts // 4, 4)
    fleet.add_hosts(hosts)
    for number in range(count):
        swap = start + 6 * number // count
        lives = [("shop", "a", slice(swap + 1)), ("shop", "b", slice(swap, None)), ("mail", "a", slice(None))]
        for app, release, alive in lives:
            labels = {
                "app": app,
                "task": f"{app}-{release}{number}",
                "on": f"n{fleet.random.integers(hosts)}",
            }
            fleet.add_server(labels, TIERS[2 * (app == "mail")], alive, POD_METRICS, "task_")
            if release == "b":
                fleet.values[-2] *= worse
    return start


@scenario
def a_deploy(fleet, hosts):
    _deploy(fleet, hosts, 1.1)


@scenario
def a_bad_deploy(fleet, hosts):
    fleet.faults = [Fault(_deploy(fleet, hosts, 4), 10, {"app": "shop"})]


@scenario
def a_process_restarts(fleet, hosts):
    start = _when(fleet)
    fleet.add_hosts(hosts)
    for pid, alive in (("311", slice(start)), ("4802", slice(start + 2, None))):
        fleet.add_server(host(0) | {"pid": pid}, "edge", alive, prefix="process_")


@scenario
def a_slow_host_joins(fleet, hosts):
    start, hosts = _when(fleet), max(hosts, 24)
    fleet.add_hosts(hosts)
    for number in (hosts, hosts + 3):  # The other is of the heaviest tier, and healthy.
        fleet.add_server(host(number), TIERS[number % 4], slice(start, None))
    fleet.scale(host(hosts), ["delay"], start, 200, 2.5)
    fleet.faults = [Fault(start, 24, {"k8s.node": f"n{hosts}"})]


def unrelated_series(fleet, count=5):
    for number in range(count):
        values, start = 50 + fleet.random.normal(size=fleet.points), fleet.points - 60 - 20 * (number // 2)
        values[start] += 25
        fleet.add(f"sensor-{number}", {}, values)
        fleet.faults.append(Fault(start, 0, {}))


def application(fleet, services=12):
    """A tree of services, each with noise of its own. Returns the one that gets a CPU or memory fault."""
    random, points, start = fleet.random, fleet.points, fleet.points // 2
    callers = [None, *(int(random.integers(max(number // 2, 1))) for number in range(1, services))]
    faulty, memory = int(random.integers(1, services)), random.random() < 0.5
    after = np.arange(points) >= start
    own = random.uniform(0.002, 0.03, services)
    added = after * own[faulty] * random.uniform(2, 20)
    slowed, service = set(), faulty
    while service is not None:
        slowed.add(service)
        service = callers[service]

    def smoothed(values, span):  # As rates over a window are, and scraped only every few seconds.
        mean = np.convolve(np.pad(values, (span - 1, 0), "edge"), np.ones(span) / span, "valid")
        return np.repeat(mean[:: (every := int(random.choice([1, 2, 5])))], every)[:points]

    demand = 1 + fleet.wander(0.95, 0.08) - 0.15 * after * random.random()
    for number in range(services):
        labels, hit = {"service": f"s{number}"}, after * (number == faulty)
        bursts = 1 + 6 * (random.random(points) < 0.004)
        cpu = random.uniform(0.5, 8) * demand * random.lognormal(0, 0.3, points) * bursts
        cpu += hit * random.uniform(5, 20 if memory else 60)
        heap = 1 + 0.02 * (np.arange(points) / random.uniform(40, 400) % 1) + fleet.wander(0.99, 0.003)
        heap += hit * (random.uniform(1, 6) if memory else 0.02)
        wait = own[number] * random.lognormal(0, 0.4, points) * (1 + 10 * (random.random(points) < 0.004))
        wait += added * (number in slowed) * random.lognormal(0, 0.3, points)
        fleet.add("cpu", labels, smoothed(cpu, 10))
        fleet.add("memory", labels, smoothed(heap * random.uniform(1e7, 2e8), 1).round(-4))
        fleet.add("requests", labels, smoothed(random.poisson(random.uniform(2, 40) * demand), 10))
        fleet.add("latency", labels, smoothed(wait, 10))
        failing = 0.002 + 0.05 * after * (number in slowed) * (random.random() < 0.3)
        fleet.add("errors", labels, smoothed(random.poisson(failing, points), 10))
    return f"s{faulty}"
