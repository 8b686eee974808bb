"""One of river's detectors in `run`, on a real broker."""

from contextlib import closing

from streamdetect import Detector
from tests.daemon.sites import Site
from tests.daemon.traffic import Point, expected
from tests.points import minutes, noise


def test_river_scores_across_a_stop_and_a_crash(broker, tmp_path):
    values = noise(800, seed=3)
    values[600:640] += 30
    points = [Point("a", *row) for row in zip((minutes(800) // 10**6).tolist(), values.tolist(), strict=True)]
    told = expected(
        points, Detector(river={"model": "HalfSpaceTrees"}, rules=[{"scorers": ["river"]}]).config
    )
    assert [(event["type"], event["scorer"]) for event in told["a"]] == [
        ("opened", "river"),
        ("closed", "river"),
    ]
    scoring = {"detector__river__model": "HalfSpaceTrees", "rules": "[{scorers: [river]}]"}

    with closing(Site(broker, tmp_path)) as site:
        site.create_input(1)
        daemon = site.run(**scoring).ready()
        site.send(points[:590])
        site.catch_up()
        daemon.stop()  # Too shortly before the incident for a new warm-up.

        daemon = site.run(**scoring).ready()
        site.send(points[590:620])
        assert site.story() == {"a": told["a"][:1]}
        daemon.kill()

        site.run(**scoring).ready()
        site.send(points[620:])
        assert site.story() == told
