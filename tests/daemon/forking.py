"""Processes forked from a warm one. A fresh daemon would spend longer on its imports than on most tests."""

import multiprocessing
import os
import runpy
import signal
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.daemon.warm"])


def _run(arguments, cwd, env, stdout, stderr):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate((stdout, stderr), 1):
        os.dup2(os.open(path, os.O_WRONLY), number)
    sys.argv = arguments
    runpy.run_module(arguments[0], run_name="__main__")


class Fork:
    """Stands in for the `subprocess.Popen` of `python -m MODULE ...`."""

    def __init__(self, command, cwd, env, stdout, stderr):
        self._child = _CONTEXT.Process(target=_run, args=(command[2:], cwd, env, stdout.name, stderr.name))
        self._child.start()
        self.pid = self._child.pid

    def poll(self):
        return self._child.exitcode

    def wait(self, seconds=None):
        self._child.join(seconds)
        assert self.poll() is not None, f"it still runs after {seconds} s"
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
