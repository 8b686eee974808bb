"""What both dashboards are made of."""

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model

SOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")


def board(uid: str, title: str) -> dashboard.Dashboard:
    sources = dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
    others = dashboard.DashboardLink("streamdetect").type(model.DashboardLinkType.DASHBOARDS)
    return (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags(["streamdetect"])
        .time("now-30m", "now")
        .refresh("10s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.tags(["streamdetect"]).keep_time(True))
        .with_variable(sources)
        .with_variable(any_of("job", "label_values(streamdetect_ready, job)"))
    )


def variable(name: str, query: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(query)
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def any_of(name: str, query: str) -> dashboard.QueryVariable:
    everything = model.VariableOption(text="All", value="$__all")
    return variable(name, query).multi(True).include_all(True).all_value(".+").current(everything)


def overrides(properties: dict[str, object]) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(id_val=key, value=value) for key, value in properties.items()]


def color(name: str) -> dict[str, object]:
    return {"color": {"mode": "fixed", "fixedColor": name}}


def query(number: int, expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).ref_id(chr(ord("A") + number)).expr(expression)


def figure(title: str, meaning: str, expression: str, unit: str = "short", alarm: tuple = ()) -> stat.Panel:
    """One number. `alarm` is a value and the color that it has from there on."""
    steps = [model.Threshold(color="text"), *([model.Threshold(*alarm)] if alarm else [])]
    return (
        stat.Panel()
        .title(title)
        .description(meaning)
        .datasource(SOURCE)
        .with_target(query(0, expression).instant())
        .unit(unit)
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(common.BigValueGraphMode.NONE)
        .span(4)
        .height(4)
    )


def chart(title: str, meaning: str, lines: dict[str, str], unit: str = "short") -> timeseries.Panel:
    """`lines` has an expression for each legend."""
    legend = options.VizLegendOptions().show_legend(True).display_mode(common.LegendDisplayMode.LIST)
    targets = [query(n, expr).range().legend_format(name) for n, (name, expr) in enumerate(lines.items())]
    return (
        timeseries.Panel()
        .title(title)
        .description(meaning)
        .datasource(SOURCE)
        .targets(targets)
        .unit(unit)
        .legend(legend.placement(common.LegendPlacement.BOTTOM))
        .tooltip(options.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI))
        .span(8)
        .height(8)
    )
