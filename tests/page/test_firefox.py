"""The main steps once more, in Firefox."""

import os
import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.errors import NoSuchElementException, StaleElementException
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("NO firefox-esr on the PATH, so the page is untested in Firefox")
    folder = tmp_path_factory.mktemp("firefox")
    client = Marionette(bin=program, port=0, headless=True, workspace=folder, gecko_log=folder / "log")
    try:
        client.start_session()
        client.set_window_rect(width=1360, height=950)
        yield client
    finally:
        client.cleanup()


def test_incident_search_keyboard_and_back(firefox, home, slow_search):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def until(condition):
        missing = NoSuchElementException, StaleElementException
        return Wait(firefox, 60, ignored_exceptions=missing).until(lambda _: condition())

    def time_range():
        return firefox.execute_script(
            "return document.getElementById('chart').layout.xaxis.range", sandbox=None
        )

    firefox.navigate(home)
    until(lambda: find("#stack .js-line"))
    assert " reached " in find("#summary").text

    find("#search").send_keys("cpu on web-1", Keys.ENTER)
    until(lambda: find("#chart .js-line") and find("#name .label").text == "host=web-1")
    find("#search").send_keys(*[Keys.TAB] * (4 if home.startswith("http") else 3))
    assert firefox.get_active_element().get_attribute("id") == "chart"
    find("#chart").send_keys("+" * 12)
    start, end = zoomed = time_range()
    assert "2026-01-05 09:50" < start < "2026-01-05 09:59" < end < "2026-01-05 10:01"

    find("#tables a.event[href*=pump]").click()
    until(lambda: find("#name").text == "pump")
    assert find("#channel").get_property("value") == "heat"
    firefox.execute_script("history.back()")
    until(lambda: find("#name .label").text == "host=web-1")
    assert time_range() == zoomed
    assert not find("#trouble").is_displayed()
    firefox.navigate("about:blank")
