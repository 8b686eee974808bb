"""A frozen model in `run`, on a real broker."""

from contextlib import closing

from tests.daemon.sites import Site
from tests.daemon.traffic import Point, expected
from tests.tadgan.conftest import wave
from tests.tadgan.test_live import configured


def test_the_model_scores_across_a_stop_and_a_crash(broker, model_path, tmp_path):
    frame = wave(900, flat=600, seed=1)
    points = [Point("a", *row) for row in zip(frame.timestamp.tolist(), frame.value.tolist(), strict=True)]
    told = expected(points, configured(model_path))
    assert {event["scorer"] for event in told["a"]} == {"tadgan"}
    scoring = {"rules": f"[{{scorers: [tadgan], model: {model_path}}}]"}
    elsewhere = {"detector__tadgan__model": tmp_path / "absent.onnx"}
    frame[:590].to_csv(tmp_path / "a.csv", index=False)

    with closing(Site(broker, tmp_path)) as site:
        site.create_input(1)
        daemon = site.run(**scoring).ready()
        assert site.command("replay", tmp_path / "a.csv", **elsewhere).exit_status() == 0
        site.catch_up()
        daemon.stop()  # Too shortly before the incident for the model to warm up anew.

        daemon = site.run(**scoring).ready()
        site.send(points[590:625])
        assert site.story()["a"][-1]["type"] != "closed"
        daemon.kill()

        site.run(**scoring).ready()
        site.send(points[625:])
        assert site.story() == told
        tail = site.command("tail", "--from-start", **elsewhere)
        tail.until(lambda: told["a"][0]["id"][:8] in tail.output)
