"""The dashboard of the daemon's own health."""

from grafana_foundation_sdk.builders import dashboard

from deploy.grafana.panels import any_of, board, chart, figure

OURS = 'job=~"$job",instance=~"$instance"'


def now(name: str) -> str:
    return f"streamdetect_{name}{{{OURS}}}"


def level(name: str, by: str) -> str:
    return f"sum by ({by}) ({now(name)})"


def rate(name: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({now(f'{name}_total')}[$__rate_interval]))"


def quantiles(name: str) -> dict[str, str]:
    buckets = f"sum by (le) (rate({now(f'{name}_seconds_bucket')}[$__rate_interval]))"
    return {f"p{share}": f"histogram_quantile(0.{share}, {buckets})" for share in (50, 99)}


def per(label: str, name: str) -> dict[str, str]:
    """A line for each value of the label: a counter's rate, or a gauge's level."""
    counter = name.removesuffix("_total")
    return {f"{{{{{label}}}}}": level(name, label) if counter == name else rate(counter, label)}


def causes(name: str) -> dict[str, str]:
    """Most reasons never occur, and would only fill the legend."""
    return {"all": rate(name), "{{reason}}": f"{rate(name, 'reason')} > 0"}


def build() -> dashboard.Dashboard:
    red = (1, "red")
    group = 'job=~"$job"'
    partitions = f"sum(max by (job) (streamdetect_group_partitions{{{group}}}))"
    unscored = f"{partitions} - sum(streamdetect_partitions{{{group}}})"
    harm = f"sum({now('messages_lost_total')}) + sum({now('snapshots_damaged_total')})"
    rows = {
        "Now": [
            figure("Ready", "Instances that score all that they own.", f"sum({now('ready')})"),
            figure("Not ready", "/readyz says why.", f"sum(1 - {now('ready')})", alarm=red),
            figure("Unscored partitions", "That no scraped instance scores.", unscored, alarm=red),
            figure("Points", "Scored each second.", rate("points"), "cps"),
            figure("Lag", "How late the input is read.", f"max({now('lag_seconds')})", "s", (60, "orange")),
            figure("Lost or damaged", "Messages and snapshots, since the start.", harm, alarm=red),
        ],
        "Input": [
            chart("Points scored", "A replay is not counted.", per("instance", "points_total"), "cps"),
            chart("Points skipped", "Read, but not scored.", causes("points_skipped"), "cps"),
            chart("Messages rejected", "Sent to the dead letters.", causes("messages_rejected"), "cps"),
            chart("Lag in messages", "Waiting for each stage.", per("stage", "lag_messages")),
            chart("Lag in time", "Of each instance's partitions.", per("instance", "lag_seconds"), "s"),
            chart("Latency", "From the repartitioner to the commit.", quantiles("latency"), "s"),
            chart("Held points", "Waiting for earlier ones.", per("instance", "held_points")),
            chart("Blocked partitions", "By an open transaction.", per("instance", "blocked_partitions")),
        ],
        "Detection": [
            chart("Series", "Only watched ones can alert.", per("state", "series")),
            chart("Open incidents", "Each is one page.", per("severity", "open_incidents")),
            chart("Incident messages", "Opened, updated and closed.", per("type", "incidents_total"), "cps"),
            chart("Incident stage", "One instance of a group runs it.", per("instance", "runs_incidents")),
            chart("Open events", "Anomalies and silences.", per("instance", "open_events")),
            chart(
                "Event messages",
                "Opened, updated and closed.",
                {"{{kind}}, {{severity}}": rate("events", "kind, severity")},
                "cps",
            ),
            chart("Refits", "Renewals of a series' forest.", per("instance", "refits_total"), "cps"),
            chart("Alerts", "As Alertmanager gets them.", per("state", "alerts")),
            chart(
                "Posts to Alertmanager",
                "Empty unless alertmanager.urls is set.",
                {"{{alertmanager}} {{result}}": rate("alertmanager_posts", "alertmanager, result")},
                "cps",
            ),
        ],
        "State and resources": [
            chart(
                "Commits",
                "A rebalance can fail one, which is then redone.",
                {"succeeded": rate("commits"), "failed": rate("commit_failures")},
                "cps",
            ),
            chart("Commit time", "Mostly the brokers' answer.", quantiles("commit"), "s"),
            chart(
                "Snapshots, restores and reloads",
                "Since each instance's start.",
                {
                    "snapshots": f"sum({now('snapshots_total')})",
                    "{{result}} restores": level("restores_total", "result"),
                    "{{result}} reloads": level("config_reloads_total", "result"),
                },
            ),
            chart("Partitions", "Being scored.", per("instance", "partitions")),
            chart("Memory", "Resident.", per("instance", "process_resident_memory_bytes"), "bytes"),
            chart("CPU", "100% is one core.", per("instance", "process_cpu_seconds_total"), "percentunit"),
        ],
    }
    made = board("streamdetect-health", "streamdetect: health")
    made.with_variable(any_of("instance", f"label_values(streamdetect_ready{{{group}}}, instance)"))
    for title, panels in rows.items():
        made.with_row(dashboard.Row(title))
        for panel in panels:
            made.with_panel(panel)
    return made
