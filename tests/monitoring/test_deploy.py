"""The files in deploy/, as far as they can be checked with no container engine and no Grafana."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.grafana.__main__ import files
from streamdetect import __version__
from streamdetect.config.sources import load_config
from tests.monitoring.programs import DEPLOY, program, run

SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
MANIFESTS = {each["kind"]: each for each in yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())}


def test_the_dashboards_are_current():
    stale = [path.name for path, text in files().items() if path.read_text() != text]
    assert stale == [], "run python -m deploy.grafana"


def test_the_sdks_models_read_the_dashboards():
    register_default_plugins()
    for path in files():
        written = json.loads(path.read_text())
        read = json.loads(JSONEncoder().encode(Dashboard.from_json(written)))
        assert read["panels"] == written["panels"]
        assert len({panel["id"] for panel in read["panels"]}) == len(read["panels"])


def test_prometheus_and_alertmanager_take_their_configs():
    run("promtool", "check", "config", DEPLOY / "prometheus" / "prometheus.yml")
    run("amtool", "check-config", DEPLOY / "alertmanager.yml")


def test_compose_takes_the_stack():
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    run("docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--quiet")


def test_the_stack_listens_on_loopback_and_mounts_what_exists():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert len(ports) == 5 and all(port.startswith("127.0.0.1:") for port in ports)
    mounts = [mount for service in SERVICES.values() for mount in service.get("volumes", ())]
    assert [mount for mount in mounts if not (DEPLOY / mount.split(":")[0]).exists()] == []


@pytest.mark.parametrize("service", ["streamdetect", "feed"])
def test_the_stacks_commands_exist(service):
    command, *arguments = SERVICES[service]["command"]
    usage = subprocess.check_output([sys.executable, "-m", "streamdetect", command, "--help"], text=True)
    assert all(argument in usage for argument in arguments if argument.startswith("--"))


def test_the_daemon_takes_the_configs(tmp_path):
    config = load_config(DEPLOY / "streamdetect.yaml", SERVICES["streamdetect"]["environment"], [])
    assert (
        f"//{config.kafka.bootstrap_servers},"
        in SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    )
    (tmp_path / "config.yaml").write_text(MANIFESTS["ConfigMap"]["data"]["config.yaml"].replace("# ", ""))
    assert len(load_config(tmp_path / "config.yaml", {}, []).alertmanager.urls) == 2


def test_the_manifests_fit_the_kubernetes_schema_and_the_image():
    for manifest in MANIFESTS.values():
        kubernetes_validate.validate(manifest, kubernetes_validate.utils.latest_version(), strict=True)
    pod = MANIFESTS["Deployment"]["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == f"streamdetect:{__version__}"
    user = re.search(r"^USER (\d+)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1]
    assert pod["securityContext"]["runAsUser"] == int(user) != 0


def test_systemd_takes_the_unit(tmp_path):
    unit = tmp_path / "streamdetect.service"
    here = str(Path(sys.executable).parent)
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/streamdetect/bin", here))
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    done = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and unit.name not in done.stderr, done.stderr
