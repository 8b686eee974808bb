import os
import threading

import numpy as np

from streamdetect.cli import main
from streamdetect.detector import scoring


def test_the_number_of_cores_changes_no_byte_of_the_output(tmp_path, monkeypatch, capsys):
    random, score, threads = np.random.default_rng(4), scoring.score, set()
    values = random.normal(50, 1, (1_500, 13, 2)) + 30 * (random.random((1_500, 13, 2)) < 1e-3)
    rows = (
        f"{1_710_000_000 + 60 * step},web-{host},{one:.3f},{other:.3f}\n"
        for step, hosts in enumerate(values)
        for host, (one, other) in enumerate(hosts)
        if host % 5 or not 700 < step < 900
    )
    (path := tmp_path / "load.csv").write_text("time,host,user,system\n" + "".join(rows))
    monkeypatch.setattr(scoring, "score", lambda *given: (threads.add(threading.get_ident()), score(*given)))

    def output(cores):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
        assert main(["detect", str(path), "--format=jsonl", f"--scores={tmp_path / 'scores.csv'}"]) == 0
        return capsys.readouterr().out, (tmp_path / "scores.csv").read_bytes()

    alone = output(1)
    assert (len(threads), "anomaly" in alone[0], "no_data" in alone[0]) == (1, True, True)
    assert output(5) == alone
    assert len(threads) > 1
