"""Writes the dashboards' JSON. From the repository's root: python -m deploy.grafana"""

from itertools import count
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana import anomalies, health


def files() -> dict[Path, str]:
    written = {}
    for name, made in (("anomalies", anomalies.build().build()), ("health", health.build().build())):
        free = count(10)
        for panel in made.panels:
            panel.id_val = panel.id_val or next(free)
        for control in (*made.links, *(made.annotations.list_val or ())):
            control.placement = None  # The SDK's default hides them in a menu.
        text = JSONEncoder(sort_keys=True, indent=2).encode(made)
        written[Path(__file__).parent / "dashboards" / f"{name}.json"] = text + "\n"
    return written


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
