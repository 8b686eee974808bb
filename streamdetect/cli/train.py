"""`train`: from files or the input topic to a frozen model."""

import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from streamdetect.config import Config
from streamdetect.hindsight import tadgan
from streamdetect.hindsight.recordings import record, record_files
from streamdetect.inputs.formats import Decoder
from streamdetect.inputs.tables.files.paths import check_output, checked_inputs
from streamdetect.outputs.problems import ProblemLog
from streamdetect.outputs.progress import Progress
from streamdetect.outputs.terminal import printable
from streamdetect.tadgan.files import save_model
from streamdetect.tadgan.frozen import HEADING
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.points import Batch, Source
from streamdetect.types.recorded import Recorded


def train(paths: Sequence[str], config: Config, out: Path) -> None:
    """With no paths, reads the input topic."""
    paths = checked_inputs(paths)
    check_output("--out", out, paths, HEADING)
    recorded = record_files(paths, config) if paths else _record_topic(config)
    model = tadgan.fit(recorded, config.train)
    save_model(model, out)
    card, learned = model.card, len({profile.series for profile in model.card.profiles})
    summary = (
        f"Wrote {out}: {learned:,} series, in windows of {card.window} × {tadgan.written(card.interval)}."
    )
    if short := len(recorded) - learned:
        summary += f" Left out {short:,} with too few rows, or rows too far apart."
    print(printable(summary), file=sys.stderr)


def _record_topic(config: Config) -> list[Recorded]:
    from streamdetect.kafka.cluster import KafkaCluster
    from streamdetect.kafka.history import read_history
    from streamdetect.kafka.inspect import diagnose

    if cause := diagnose(config.kafka):
        raise StreamdetectError(cause)
    decoder, problems, batches = Decoder(config.input), ProblemLog(), []
    with closing(KafkaCluster(config.kafka)) as cluster:
        for messages in read_history(cluster, config.input.topics, Progress().report):
            decoded = decoder.decode(messages)
            batches.append(decoded.batch)
            for reject in decoded.rejects:
                problems.report(reject.reason, f"offset {messages[reject.message].offset}: {reject.detail}")
    return record([[_in_time_order(batches)]] if batches else [], config)


def _in_time_order(batches: list[Batch]) -> Batch:
    """One series may lie in several partitions."""
    places: dict[Source, int] = {}
    index = []
    for batch in batches:
        used, rows = np.unique(batch.index, return_inverse=True)
        known = [places.setdefault(batch.sources[each], len(places)) for each in used.tolist()]
        index.append(np.array(known, np.int64)[rows])
    columns = (
        np.concatenate([getattr(each, name) for each in batches]) for name in ("time", "value", "first")
    )
    whole = Batch(list(places), np.concatenate(index), *columns)
    return whole[np.argsort(whole.time, kind="stable")]
