import json
from contextlib import closing

import msgspec

from streamdetect.outputs import registry
from streamdetect.outputs.base import Output
from streamdetect.types.events import Event
from tests.daemon.rig import fail_commits
from tests.page.served import raised, served
from tests.points import series


def test_a_registered_output_gets_what_is_published_once_even_beside_a_broken_one(monkeypatch, caplog):
    taken = []

    class Collecting(Output):
        def write(self, messages):
            taken.extend(messages)

    class Broken(Output):
        def write(self, messages):
            raise OSError

    monkeypatch.setattr(registry, "_OUTPUTS", (lambda *_: Broken(), lambda *_: Collecting()))
    fail_commits(monkeypatch, ["refused", "answer lost"] * 4)
    with served() as site, closing(site.rig.daemon.outputs) as outputs:
        outputs.start()
        site.send(series(raised(40)), seconds=30)
        events = [each for each in taken if isinstance(each, Event)]
        assert json.loads(msgspec.json.encode(events)) == site.rig.events() != []
        assert len(taken) - len(events) == len(site.rig.incidents()) > 0
    assert "A fault in Broken" in caplog.text
