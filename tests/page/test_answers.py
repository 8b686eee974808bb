"""From a command on the page to the daemon, and back to the page."""

import shlex
from contextlib import nullcontext
from types import SimpleNamespace

from playwright.sync_api import expect

from streamdetect.cli import feedback_topic, main
from tests.page.served import HOSTILE, raised, served
from tests.points import minutes, noise, series


def test_pasted_commands_take_effect_and_the_page_says_so(open_tab, monkeypatch):
    settings = {"kafka": {"group_id": "payments"}, "output": {"topic": "alerts"}}
    with served(**settings) as site:
        rig = site.rig

        def connect(config):
            return nullcontext(feedback_topic.FeedbackTopic(config, rig.cluster, rig.cluster.reader(0)))

        def paste(code):
            assert main(shlex.split(code.text_content())[1:]) == 0
            rig.run(2)
            tab.refresh()

        monkeypatch.setattr(feedback_topic, "connect", connect)
        monkeypatch.setattr(
            feedback_topic, "time", SimpleNamespace(monotonic=rig.clock.monotonic, sleep=rig.run)
        )
        note = f"{HOSTILE[5]}' {HOSTILE[1]}"
        odd = series(raised(40), name="deploy", note=note)
        site.send(series(raised(40)), odd)
        tab = open_tab(site.link(odd.sources[0].series))
        paste(tab["#answers code"].last)
        expect(tab["#verdict"]).to_contain_text("the event closes with its next point")
        site.send(series([90], minutes(401)[-1:], name="deploy", note=note))
        tab.refresh()
        expect(tab["#verdict"]).to_contain_text("silencedIt is not scored, under a silence of deploy{note=")

        tab.visit("?series=cpu")
        expect(tab["#name"]).to_have_text("cpu")
        paste(tab["#answers code"].first)
        site.send(series([*noise(100), 88], minutes(501)[400:]))
        tab.refresh()
        expect(tab["#verdict"]).to_contain_text("above its band, but the like of it was called fine")
        expect(tab["#answered .pill"]).to_have_text(["silenced", "fine"])
        expect(tab["#tiles"]).not_to_contain_text("all quiet")

        for _ in range(2):
            paste(tab["#answered code"].first)
        expect(tab["#answered"]).to_be_hidden()
        assert tab["img"].count() == 0
        tab.page.goto("about:blank")
