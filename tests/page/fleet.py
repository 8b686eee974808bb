"""One small fleet with something of everything, for the page and for the report."""

import numpy as np

from tests.page.served import raised
from tests.points import noise, series

POD = {"cluster": "prod-eu-west-1-main", "container": "checkout-server", "namespace": "shop-production"}
LONG_NAME = "container_memory_working_set_bytes"


def spiked(count, at, by=40, seed=0):
    values = noise(count, seed)
    values[at : at + 4] += by
    return values


def fleet():
    """web-10 and the last pod are alerting. web-1 is calm, and web-2 and the pump's heat have recovered."""
    pump = np.column_stack([noise(600, 1, 5), spiked(600, 300, seed=2), np.zeros(600)])
    yield series(pump, name="pump", channels=["flow", "heat", "leak"])
    yield series(noise(600, 3), host="web-1")
    yield series(spiked(600, 200, by=400), host="web-2")
    yield series(raised(40, count=600), host="web-10")
    for number in range(4):
        values = raised(20 * (number == 3), count=600, seed=4 + number)
        yield series(values, name=LONG_NAME, pod=f"checkout-7d9f8b6c5d-x2k4{number}", **POD)
