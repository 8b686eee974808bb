"""The real Prometheus and VictoriaMetrics with a past, and a proxy that can spoil their answers."""

import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import urlopen

from tests.monitoring.programs import Server, eventually, free_port, program, run


@contextmanager
def prometheus(folder, samples, *options):
    """`samples` are (series, value, second). It also scrapes itself, each second."""
    text = "".join(f"{series} {value} {second}\n" for series, value, second in samples) + "# EOF\n"
    (folder / "past.txt").write_text(text)
    blocks = ("tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=500h", "--quiet")
    run("promtool", *blocks, str(folder / "past.txt"), str(folder / "data"))
    own = {"job_name": "self", "file_sd_configs": [{"files": ["targets.json"]}]}
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [own]}
    storage = (f"--storage.tsdb.path={folder / 'data'}", "--storage.tsdb.retention.time=1y")
    server = Server(folder / "server", config, program("prometheus"), *storage, *options)
    (folder / "server" / "targets.json").write_text(f'[{{"targets": ["{server.url[7:]}"]}}]')
    with server:
        yield server.url


@contextmanager
def victoria_metrics(folder, samples, *options):
    address = f"127.0.0.1:{free_port()}"
    command = [program("victoria-metrics"), f"-httpListenAddr={address}", f"-storageDataPath={folder}/data"]
    text = "".join(f"{series} {value} {second * 1000}\n" for series, value, second in samples)

    def get(path, data=None):
        with suppress(OSError), urlopen(f"http://{address}{path}", data, timeout=30) as answer:
            return answer.read() or True

    with subprocess.Popen([*command, "-loggerLevel=ERROR", "-retentionPeriod=12", *options]) as process:
        try:
            eventually(lambda: get("/health"))
            assert get("/api/v1/import/prometheus", text.encode())
            everything = "/api/v1/export/csv?format=__value__&match[]=%7B__name__!=%22%22%7D"
            eventually(
                lambda: get("/internal/force_flush") and str(get(everything)).count("\\n") == len(samples)
            )
            yield f"http://{address}"
        finally:
            process.kill()


@contextmanager
def proxy(upstream):
    """Notes each request's headers in `seen`. `spoil(number)` may give a status and a body in its place."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.headers)
            if not (answer := server.spoil(len(server.seen))):
                try:
                    reply = urlopen(upstream + self.path, timeout=30)
                except HTTPError as error:
                    reply = error
                with reply:
                    answer = reply.status, reply.read()
            status, body = answer
            self.send_response(status)
            self.send_header("Content-Length", str(len(body) + 100 * (body == b"cut")))
            self.send_header("Location", server.location + self.path)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.spoil, server.location = [], lambda number: None, ""
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
