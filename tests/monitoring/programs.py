"""The real Prometheus and Alertmanager, each on a free port of the loopback."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"


def program(*names):
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"{names[0]} is not installed; Debian has it in prometheus or prometheus-alertmanager")


def run(*command, stdin=None):
    done = subprocess.run([program(command[0]), *command[1:]], input=stdin, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def eventually(ask, seconds=90):
    deadline = time.monotonic() + seconds
    while not (answer := ask()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return answer


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, folder, config, *command):
        folder.mkdir()
        (folder / "config.yml").write_text(yaml.safe_dump(config))
        address = f"127.0.0.1:{free_port()}"
        self.url, self._folder = f"http://{address}", folder
        self._command = [*command, "--config.file=config.yml", f"--web.listen-address={address}"]

    def __enter__(self):
        self._process = subprocess.Popen([*self._command, "--log.level=warn"], cwd=self._folder)
        try:
            eventually(self._is_ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def get(self, path, **query):
        with urlopen(f"{self.url}{path}?{urlencode(query)}", timeout=30) as answer:
            return json.load(answer)

    def _is_ready(self):
        assert self._process.poll() is None, "it did not start"
        with suppress(OSError), urlopen(f"{self.url}/-/ready", timeout=5):
            return True


class Prometheus(Server):
    def __init__(self, folder, target):
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(DEPLOY / "prometheus" / "rules.yml")],
            "scrape_configs": [{"job_name": "streamdetect", "static_configs": [{"targets": [target]}]}],
        }
        super().__init__(folder, config, program("prometheus"), "--storage.tsdb.path=data")

    def query(self, expression):
        return self.get("/api/v1/query", query=expression)["data"]["result"]


class Alertmanager(Server):
    """With the config that deploy/ has, quickened, and notifying a webhook."""

    def __init__(self, folder, webhook):
        config = yaml.safe_load((DEPLOY / "alertmanager.yml").read_text())
        config["route"] |= {"group_wait": "1s", "group_interval": "1s"}
        config["receivers"][0]["webhook_configs"] = [{"url": webhook}]
        command = program("prometheus-alertmanager", "alertmanager")
        super().__init__(folder, config, command, "--storage.path=data", "--cluster.listen-address=")

    def firing(self):
        return self.get("/api/v2/alerts")


@contextmanager
def listening(tls=None):
    """A server that notes each POST in `posts`, and answers with its `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts.append({"path": self.path, "headers": self.headers, "body": body})
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.posts, server.status = [], 200
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
