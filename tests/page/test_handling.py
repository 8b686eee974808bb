"""Search, keyboard, touch, addresses and looks: the same steps on the live page and in a report."""

import pytest
from playwright.sync_api import expect

from tests.page.browser import Tab
from tests.page.fleet import LONG_NAME

CONTRAST = """elements => elements.map((element) => {
  const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true }), layers = [];
  for (let each = element; each; each = each.parentElement) {
    layers.unshift(getComputedStyle(each).backgroundColor);
  }
  const lightness = (colours) => {
    for (context.fillStyle of colours) context.fillRect(0, 0, 1, 1);
    const bytes = [...context.getImageData(0, 0, 1, 1).data];
    const [r, g, b] = bytes.map((byte) => ((byte / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const ratio = lightness(layers) / lightness([getComputedStyle(element).color]);
  return [Math.max(ratio, 1 / ratio), element.outerHTML];
})"""
IS_CUT = """all => all
  .filter((each) => each.scrollHeight > each.clientHeight + 1 || each.scrollWidth > each.clientWidth)"""


@pytest.fixture(scope="module")
def shared_tab(browser, home):
    """One for all, since the chart library takes seconds to load."""
    tab = Tab(browser, has_touch=True).open(home)
    tab.drawn("#stack")
    yield tab
    tab.leave()
    tab.page.close()


@pytest.fixture
def tab(shared_tab):
    shared_tab.page.set_viewport_size({"width": 1360, "height": 860})
    shared_tab.page.emulate_media(media="screen", color_scheme="light")
    shared_tab["#search"].fill("")
    expect(shared_tab["#list a"]).to_have_count(8)
    shared_tab["#list a"].filter(has_text="web-10").click()
    expect(shared_tab["#name"]).to_have_text("cpuhost=web-10")
    return shared_tab


@pytest.mark.parametrize(
    ("query", "shown", "channel"),
    [
        ("cpu on web-1", "cpuhost=web-1", None),
        ('host="web-1"', "cpuhost=web-1", None),
        ("Closed (recovered): cpu on web-2 is 450, above its usual 47 to 53", "cpuhost=web-2", None),
        ("host web-2: cpu is 9 times its usual, and 2 more series are off", "cpuhost=web-2", None),
        ("heat of pump went back to normal after 3 min; it was 90", "pump", "heat"),
        ("FLOW", "pump", "flow"),
    ],
)
def test_enter_opens_what_was_typed_however_slow_the_answer(tab, slow_search, query, shown, channel):
    tab["#search"].fill(query)
    tab["#search"].press("Enter")
    expect(tab["#name"]).to_have_text(shown)
    if channel:
        expect(tab["#channel"]).to_have_value(channel)


def test_the_chart_is_a_few_tabs_away_and_plus_keeps_the_newest_points(tab):
    tab["#links"].click(position={"x": 1, "y": 1})
    for _ in range(8):
        tab.page.keyboard.press("Tab")
        if tab.page.evaluate("document.activeElement.id") == "chart":
            break
    expect(tab["#chart"]).to_be_focused()
    for _ in range(12):
        tab.page.keyboard.press("+")
    start, end = tab.time_range()
    assert "2026-01-05 09:50" < start < "2026-01-05 09:58" < "2026-01-05 09:59" < end < "2026-01-05 10:01"


def test_a_finger_scrolls_past_the_chart_and_reads_a_point(tab):
    tab.page.set_viewport_size({"width": 390, "height": 600})
    tab["#chart"].scroll_into_view_if_needed()
    tab.page.wait_for_function("() => document.getElementById('chart').layout.width < 390")
    box, before = tab["#chart"].bounding_box(), (tab.page.evaluate("scrollY"), tab.time_range())
    touch = tab.page.context.new_cdp_session(tab.page)
    for step, kind in enumerate(("touchStart", *["touchMove"] * 4)):
        point = {"x": 200 + 10 * step, "y": box["y"] + 60 + 30 * step}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
    tab.page.wait_for_function("before => scrollY < before", arg=before[0])
    assert tab.time_range() == before[1]

    expect(tab["#legend"]).to_contain_text("09:59:00 UTC")
    tab["#chart"].tap(position={"x": 150, "y": 100})
    expect(tab["#legend"]).not_to_contain_text("09:59:00 UTC")
    height = tab["aside"].bounding_box()["height"]
    tab["[aria-label='Zoom in']"].tap()
    assert tab["aside"].bounding_box()["height"] == height
    expect(tab["#views [aria-pressed=true]"]).to_have_count(0)
    assert tab.time_range()[0] > before[1][0]
    heights = tab["button:visible, input"].evaluate_all("all => all.map((each) => each.offsetHeight)")
    assert (min(heights), tab.page.evaluate("document.documentElement.scrollWidth")) == (44, 390)


@pytest.mark.parametrize("width", [390, 1360])
def test_pods_can_be_told_apart(tab, width):
    tab.page.set_viewport_size({"width": width, "height": 860})
    rows = tab["#list a"].filter(has_text=LONG_NAME)
    assert rows.locator("b").evaluate_all(IS_CUT) == tab[".said"].evaluate_all(IS_CUT) == []
    first_labels = {text.partition(",")[0] for text in rows.locator("small.text").all_text_contents()}
    assert first_labels == {f"pod=checkout-7d9f8b6c5d-x2k4{number}" for number in range(4)}


@pytest.mark.parametrize("step", ["nothing", "click", "all", "drag"])
def test_the_address_leads_back_to_the_same_view(tab, step):
    tab["#tables .event"].filter(has_text="web-2").click()
    expect(tab["#name"]).to_have_text("cpuhost=web-2")
    framed = tab.time_range()
    {"nothing": list, "click": tab["#chart"].click, "all": tab["#all"].click}.get(
        step, lambda: tab.drag("#chart")
    )()
    view = tab.time_range()
    assert (view == framed) == (step in ("nothing", "click"))
    tab["#list a"].filter(has_text="pump").click()
    expect(tab["#name"]).to_have_text("pump")
    tab.page.go_back()
    expect(tab["#name"]).to_have_text("cpuhost=web-2")
    assert tab.time_range() == view


def test_an_event_opens_and_shades_only_the_channel_that_it_blames(tab):
    link = tab["#tables .event"].filter(has_text="heat of pump").get_attribute("href")
    tab.visit(link.replace("&channel=heat", ""))
    expect(tab["#channel"]).to_have_value("heat")
    assert tab.shaded("event").keys() == {"y", "y2"}
    tab["#channel"].select_option("leak")
    expect(tab["#legend"]).to_contain_text("value0expected0band0 to 0score")
    assert tab.shaded("event").keys() == {"y2"}
    tab.visit("?series=pump&event=0123")
    expect(tab["#notes"]).to_contain_text("The chosen event is not among those that are kept.")


def test_the_stretch_that_could_not_be_judged_is_marked(tab):
    assert tab.shaded("not judged")["y"] == ("2026-01-05 00:00:00.000", "2026-01-05 00:43:00.000")
    expect(tab["#legend"]).to_contain_text("not judged")


def test_a_table_sorts_both_ways(tab):
    table = tab["#tables section"].last
    table.get_by_role("button", name="Length").click()
    table.get_by_role("button", name="Series").click()
    expect(table.locator(".said").last).to_contain_text("heat of pump")
    table.get_by_role("button", name="Series").click()
    expect(table.locator(".said").first).to_contain_text("heat of pump")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_all_text_has_contrast(tab, theme):
    tab.page.emulate_media(color_scheme=theme)
    tab.page.evaluate("""() => {
      const tones = ["critical", "warning", "good", "info", "muted"];
      for (const id of ["notices", "blank"]) byId(id).append(...tones.map((to) => el(`span.pill.${to}`, to)));
    }""")
    ratios = tab["body :is(.pill, a, small, p, button, dt, dd, code, .label)"].evaluate_all(CONTRAST)
    assert len(ratios) > 50
    assert [(ratio, html) for ratio, html in ratios if ratio < 4.5] == []


def test_print_has_every_row(tab):
    tab.page.evaluate("""() => {
      for (const list of document.querySelectorAll("#tables ul, #incidents ul")) {
        for (let copies = 0; copies < 40; copies++) list.append(list.firstChild.cloneNode(true));
      }
    }""")
    tab.page.emulate_media(media="print")
    assert tab["#tables ul, #incidents ul, #incidents .text"].evaluate_all(IS_CUT) == []


def test_an_event_and_an_incidents_member_say_why(tab):
    why = tab["#tables .event"].filter(has_text="web-10").locator(".said small").text_content()
    expect(tab["#reasons"]).to_have_text(f"Why this alert? {why}.")
    tab["#incidents a"].filter(has_text="web-10").click()
    expect(tab["#members .why"]).to_have_text(f"Why this alert? {why}.")
