"""Text messages, one a line, decoded just as the daemon decodes a topic's."""

from collections.abc import Iterable, Iterator

from streamdetect.adapters.files.inputs import Input, Lines
from streamdetect.adapters.formats import Decoded, Decoder, Message
from streamdetect.domain.config.input import InputConfig
from streamdetect.domain.points import Batch

_SAMPLE_LINES = 20


def holds_messages(start: Lines, config: InputConfig) -> bool:
    sample = start.text.lstrip().split("\n", _SAMPLE_LINES)[:-1]
    if config.format != "auto" or start.text.lstrip().startswith(("{", "[")):
        return True
    # With a record's time, so that messages that lack their own are told so.
    decoded = Decoder(config).decode([Message(_bytes(line), timestamp=1, topic="sample") for line in sample])
    return 2 * len(set(decoded.message.tolist())) >= len(sample)


def read_messages(source: Input, text: Iterable[Lines], config: InputConfig) -> Iterator[Batch]:
    decoder, topic = Decoder(config), source.plain_name.stem
    for lines in text:
        written = _bytes(lines.text).split(b"\n")
        places = [place for place, line in enumerate(written) if line.strip()]
        decoded: Decoded = decoder.decode([Message(written[place], topic=topic) for place in places])
        for reject in decoded.rejects:
            source.reject(reject.reason, lines.first + places[reject.message], reject.detail)
        yield decoded.batch


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
