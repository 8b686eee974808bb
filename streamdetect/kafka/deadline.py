"""Both clients have calls that can wait for ever."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from streamdetect.kafka.failures import failure


def in_time(seconds: float, doing: str, work: Callable[..., object], *arguments: object) -> None:
    """Works on a thread, which is left behind if it takes longer. The outcome is then unknown."""
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        outcome.result(seconds)
    except TimeoutError:
        raise failure(doing, f"no answer in {seconds:g} s") from None
