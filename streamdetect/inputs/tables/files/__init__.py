"""Points from files and standard input."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from tempfile import SpooledTemporaryFile

from streamdetect.config import Config
from streamdetect.inputs.tables.files.inputs import STANDARD_INPUT, OnProgress, OnReject, as_text
from streamdetect.inputs.tables.files.reader import read_as_written
from streamdetect.inputs.tables.files.sequence import arrange
from streamdetect.inputs.tables.files.spool import Recording, Spool
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.points import Batch

__all__ = ["STANDARD_INPUT", "read_files", "read_points"]

_SPOOL_MEMORY = 8 << 20


def read_points(path: str, config: Config, on_reject: OnReject) -> Iterator[Batch]:
    """One file's points in time order, or those of standard input ("-") as they arrive."""
    with read_files([path], config, on_reject, lambda *_: None) as files:
        for batches in files:
            yield from batches


@contextmanager
def read_files(
    paths: Sequence[str], config: Config, on_reject: OnReject, on_progress: OnProgress
) -> Iterator[list[Iterator[Batch]]]:
    """The batches of each file, or of each group of files whose series overlap; standard input comes last.

    All files are read on entry, so a fault in one of them shows before any result.
    """
    with SpooledTemporaryFile(_SPOOL_MEMORY) as file:
        spool = Spool(file)
        read = partial(read_as_written, config=config, on_reject=on_reject, on_progress=on_progress, units={})
        try:
            recordings = [spool.add(as_text(path), read(path)) for path in paths if path != STANDARD_INPUT]
        except OSError as error:
            raise StreamdetectError(
                f"cannot sort the points on disk: {error.strerror}; set TMPDIR to a folder with more room"
            ) from None
        done, total = 0, sum(recording.points for recording in recordings)

        def replay(group: list[Recording]) -> Iterator[Batch]:
            nonlocal done
            for batch in spool.read(group):
                yield batch
                done += int(batch.first.sum())
                on_progress(f"Working through {total:,} points", done, total)

        live = [read(STANDARD_INPUT)] if STANDARD_INPUT in paths else []
        yield [*map(replay, arrange(spool, recordings)), *live]
