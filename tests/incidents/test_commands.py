import copy

import msgspec
import pandas as pd
import pytest

from streamdetect import Detector, UsageError
from streamdetect.cli import main
from streamdetect.types.incidents import Incident
from tests.incidents.fleets import Fleet, detect, pages
from tests.incidents.scenarios import SCENARIOS


def table(name):
    SCENARIOS[name](fleet := Fleet(0), 12)
    batch = fleet.batch()
    sources = pd.DataFrame([{"series": source.name, **dict(source.labels)} for source in batch.sources])
    rows = sources.iloc[batch.index].assign(timestamp=batch.time // 10**6, value=batch.value)
    return rows.reset_index(drop=True), detect(batch)[0]


def test_detect_finds_one_incident_across_files(tmp_path, capsys):
    rows, expected = table("one_host_goes_wrong")
    for name, own in rows.groupby("series"):
        own.sort_values("k8s.node").to_csv(tmp_path / f"{name}.csv", index=False)
    main(["detect", "--incidents", "--format", "jsonl", *map(str, sorted(tmp_path.iterdir()))])
    printed = capsys.readouterr()
    assert [*map(msgspec.json.Decoder(Incident).decode, printed.out.splitlines())] == expected != []
    assert "Incidents: 1." in printed.err


def test_detect_closes_events_as_replaced(tmp_path, capsys):
    table("a_process_restarts")[0].replace({"311": "p311", "4802": "p4802"}).to_csv(
        tmp_path / "a.csv", index=False
    )
    main(["detect", str(tmp_path / "a.csv")])
    assert capsys.readouterr().out.count("Closed (replaced)") == 5


def test_a_detector_gives_the_same_incidents_across_saves_and_copies(tmp_path):
    rows, expected = table("a_bad_deploy")
    detector, found, events = Detector(keep_incidents=True), [], []
    for _, hour in rows.groupby(rows.timestamp // 3600):
        events += detector.update_frame(hour)
        found += detector.take_incidents()
        detector = copy.deepcopy(detector)
    assert found == expected != []
    assert sum(event.reason == "replaced" for event in events) == 12
    detector.save(tmp_path / "state")
    loaded = Detector.load(tmp_path / "state", keep_incidents=True)
    assert [each.id for each in loaded.open_incidents] == [each.id for each in pages(expected)]
    with pytest.raises(UsageError, match="keep_incidents=True"):
        Detector.load(tmp_path / "state").take_incidents()
