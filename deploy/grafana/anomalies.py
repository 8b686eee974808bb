"""The dashboard of the incidents and events that are open, and of one series with its band."""

from grafana_foundation_sdk.builders import dashboard, table, timeseries
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from deploy.grafana.panels import SOURCE, board, chart, color, figure, overrides, query, variable

UID = "streamdetect-anomalies"
JOB = 'job=~"$job"'
# Grafana's versions differ in how they escape quotes. So $series and $channel show a name, but hold the
# hexadecimal key that stands for it, and no text of a user's ever enters a query.
SERIES = f'{JOB},key="$series"'
CHANNEL = f'{SERIES},channel_key="$channel"'
BAND_PANEL, SCORE_PANEL = 1, 2


def choice(name: str, key: str, expression: str, pattern: str) -> dashboard.QueryVariable:
    return variable(name, f"query_result(count by ({key}, {name}) ({expression}))").regex(f"/{pattern}/")


def series_choice() -> dashboard.QueryVariable:
    exported = " or ".join(
        f"last_over_time(streamdetect_{name}{{{JOB}}}[$__range])"
        for name in ("series_value", "event_info", "incident_info")
    )
    pattern = r'^\{key="(?<value>[0-9a-f]+)",\s?series="(?<text>[\s\S]*)"\} \S+ \S+$'
    return choice("series", "key", exported, pattern)


def channel_choice() -> dashboard.QueryVariable:
    exported = f"last_over_time(streamdetect_series_value{{{SERIES}}}[$__range])"
    named = f'label_replace({exported}, "channel", "value", "channel", "")'
    pattern = r'^\{channel="(?<text>[\s\S]*)",\s?channel_key="(?<value>[0-9a-f]+)"\} \S+ \S+$'
    return choice("channel", "channel_key", named, pattern)


def moment(what: str, which: str, selector: str, labels: str) -> str:
    """Each incident's or event's start or end in milliseconds, with these labels."""
    return (
        f"max by ({what}, {labels}) (streamdetect_{what}_info{{{selector}}}) * on ({what}) group_left () "
        f"max by ({what}) (streamdetect_{what}_{which}_timestamp_seconds{{{JOB}}}) * 1000"
    )


def listing(what: str, status: str) -> table.Panel:
    """A row for each incident or event. An incident's series is its leading one."""
    title, which, heading = (
        ("Open", "start", "Since") if status == "open" else ("Recently closed", "end", "Ended")
    )
    names = ["severity", *["scope"] * (what == "incident"), "summary", "series"]
    expression = moment(what, which, f'{JOB},status="{status}"', ", ".join(["key", *names]))
    columns = {"Value": heading} | {name: name.capitalize() for name in names}
    layout = {
        "excludeByName": {"Time": True, what: True},
        "indexByName": {name: place for place, name in enumerate([*columns, "key"])},
        "renameByName": columns,
    }
    link = {
        "title": "Draw this series",
        "url": f"/d/{UID}?var-series=${{__data.fields.key}}"
        "&${job:queryparam}&${datasource:queryparam}&${__url_time_range}",
    }
    colors = {"warning": {"color": "orange"}, "critical": {"color": "red"}}
    severity = {
        "custom.width": 100,
        "custom.cellOptions": {"type": "color-text"},
        "mappings": [{"type": "value", "options": colors}],
    }
    newest_first = {"sort": [{"field": heading, "desc": True}]}
    return (
        table.Panel()
        .title(f"{title} {what}s")
        .description("Click a series to draw it. metrics.max_events limits this table.")
        .datasource(SOURCE)
        .with_target(query(0, expression).instant().format(PromQueryFormat.TABLE))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=layout))
        .with_transformation(model.DataTransformerConfig(id_val="sortBy", options=newest_first))
        .override_by_name(heading, overrides({"unit": "dateTimeAsIso", "custom.width": 180}))
        .override_by_name("Severity", overrides(severity))
        .override_by_name("Series", overrides({"links": [link]}))
        .override_by_name("key", overrides({"custom.hidden": True}))
        .no_value("None")
        .span(24)
        .height(7)
    )


def marks(name: str, which: str, status: str, tint: str) -> dashboard.AnnotationQuery:
    # Grafana reads an annotation's text as HTML, and its tags as plain text.
    return (
        dashboard.AnnotationQuery()
        .name(name)
        .datasource(SOURCE)
        .enable(True)
        .icon_color(tint)
        .expr(moment("event", which, f'{SERIES},status=~"{status}"', "kind, severity, summary"))
        .step("15s")
        .use_value_for_time(True)
        .title_format(f"{which.capitalize()} of a {{{{severity}}}} {{{{kind}}}} event")
        .tag_keys("summary")
        .filter(dashboard.AnnotationPanelFilter().ids([BAND_PANEL, SCORE_PANEL]))
    )


def lines(*names: str) -> dict[str, str]:
    return {name: f"max(streamdetect_series_{name}{{{CHANNEL}}})" for name in names}


def band() -> timeseries.Panel:
    meaning = "The newest point at each scrape. A series is exported from its event on, or by metrics.watch."
    edge = color("blue") | {"custom.lineWidth": 0, "custom.showPoints": "never"}
    fill = {"custom.fillBelowTo": "lower", "custom.fillOpacity": 20}
    return (
        chart("Value and band", meaning, lines("upper", "lower", "expected", "value"), "none")
        .id(BAND_PANEL)
        .override_by_name("upper", overrides(edge | fill))
        .override_by_name("lower", overrides(edge))
        .override_by_name("expected", overrides(color("blue") | {"custom.showPoints": "never"}))
        .override_by_name("value", overrides(color("green") | {"custom.lineWidth": 2}))
        .span(24)
        .height(10)
    )


def score() -> timeseries.Panel:
    dashed = {"custom.lineStyle": {"fill": "dash", "dash": [10, 10]}, "custom.showPoints": "never"}
    return (
        chart("Score", "An event opens above the threshold.", lines("score", "threshold"), "none")
        .id(SCORE_PANEL)
        .min(0)
        .max(1)
        .override_by_name("score", overrides(color("purple")))
        .override_by_name("threshold", overrides(color("red") | dashed))
        .span(24)
        .height(5)
    )


def build() -> dashboard.Dashboard:
    def total(name: str, *matchers: str) -> str:
        return f"sum(streamdetect_{name}{{{','.join((JOB, *matchers))}}})"

    opened = f'streamdetect_incidents_total{{{JOB},type="opened"}}'
    figures = [
        figure("Open incidents", "Each is one page.", total("open_incidents"), alarm=(1, "red")),
        figure("Incidents", "Opened in the time shown.", f"round(sum(increase({opened}[$__range])))"),
        figure("Open events", "Of single series, on all instances.", total("open_events")),
        figure("Watched", "Series that can alert.", total("series", 'state="watched"')),
        figure("Warming up", "Series that cannot alert yet.", total("series", 'state="warming"')),
        figure("Silent", "Series that stopped.", total("series", 'state="silent"'), alarm=(1, "orange")),
        figure("Not listed", "Over metrics.max_events.", total("export_left_out", 'what!="series"')),
    ]
    made = (
        board(UID, "streamdetect: anomalies")
        .with_variable(series_choice())
        .with_variable(channel_choice())
        .annotation(marks("Event starts", "start", "open|closed", "red"))
        .annotation(marks("Event ends", "end", "closed", "green"))
    )
    below = listing("incident", "closed"), listing("event", "open"), listing("event", "closed")
    tiles = [each.span(4 if place < 3 else 3) for place, each in enumerate(figures)]
    for panel in (*tiles, listing("incident", "open"), band(), score(), *below):
        made.with_panel(panel)
    return made
