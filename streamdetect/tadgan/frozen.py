"""A frozen TadGAN: one ONNX file, whose metadata holds a card and then a checksum of all before it."""

from hashlib import sha256
from typing import Annotated, Any, Self
from weakref import WeakValueDictionary

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdetect.config.tadgan import Imputation, Reduction
from streamdetect.types.errors import UsageError
from streamdetect.types.extras import needs_extra
from streamdetect.types.recorded import Floats

FORMAT = 1
INPUT, OUTPUTS = "windows", ("reconstruction", "critic")
CARD_KEY, CHECKSUM_KEY = "streamdetect", "sha256"
DIGITS = 64
HEADING = b"\x08\x08\x12\x0cstreamdetect"  # How each file begins: ONNX's version, and the producer.
MAX_BYTES = 256 << 20

# Matrix kernels round differently for different shapes, so every batch is padded to this one.
_BATCH = 16
FARTHEST = 1e6  # In scaled units; keeps float32 finite.

Positive = Annotated[float, msgspec.Meta(gt=0)]


class Scaling(msgspec.Struct, frozen=True):
    """Maps the fitted range to -1..1."""

    mean: float
    low: float
    span: Positive

    @classmethod
    def fit(cls, values: Floats) -> Self:
        known = values[~np.isnan(values)]
        if not known.size or not np.isfinite(span := float(known.max()) - float(known.min())):
            raise UsageError("a column has no values, or values too large to subtract; leave it out")
        return cls(float((known / known.size).sum()), float(known.min()), span or 1.0)

    def apply(self, values: Any) -> Any:
        return (values - self.low) / self.span * 2 - 1

    def undo(self, scaled: Any) -> Any:
        return (scaled + 1) / 2 * self.span + self.low


class Profile(msgspec.Struct, frozen=True):
    """What training learned about one channel of one series."""

    series: str
    channel: str
    scaling: Scaling
    threshold: Positive = 1.0  # The live error at which the surprise is 1.
    band: float = 0.0  # How far a usual value is from its reconstruction.


class Card(msgspec.Struct, frozen=True):
    format: int
    preset: str
    window: Annotated[int, msgspec.Meta(ge=20, le=1024)]
    interval: Annotated[int, msgspec.Meta(gt=0)]
    aggregate: Reduction
    impute: Imputation
    profiles: Annotated[list[Profile], msgspec.Meta(min_length=1)]


class FrozenModel:
    def __init__(self, content: bytes, origin: str = "the model") -> None:
        """Runs no code from `content`: onnxruntime knows only its built-in operators."""
        fix = "give a file that `streamdetect train` wrote, unchanged"
        if content[-DIGITS:] != sha256(content[:-DIGITS]).hexdigest().encode():
            raise UsageError(f"{origin} is damaged, or is not a streamdetect model; {fix}")
        with needs_extra("onnx", "scoring with a TadGAN model"):
            import onnxruntime
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.content, self.checksum = content, content[-DIGITS:]
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            card = msgspec.json.decode(self._session.get_modelmeta().custom_metadata_map[CARD_KEY])
            if card["format"] != FORMAT:
                raise ValueError(f"it has format {card['format']}, and this release reads {FORMAT}")
            self.card = msgspec.convert(card, Card)
            self.run(np.zeros((1, self.card.window)))
        except Exception as error:  # onnxruntime's errors share no other base class.
            raise UsageError(f"{origin} cannot be used ({str(error)[:200]}); {fix}") from None
        self._named = {(each.series, each.channel): n for n, each in enumerate(self.card.profiles)}
        self._scalings = np.array([msgspec.structs.astuple(each.scaling) for each in self.card.profiles]).T

    def run(self, windows: Floats) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each scaled window's reconstruction and critic value, which depend on that window alone."""
        batch = np.zeros((_BATCH, self.card.window), np.float32)
        rebuilt = np.empty((len(windows), self.card.window), np.float32)
        critic = np.empty(len(windows), np.float32)
        for start in range(0, len(windows), _BATCH):
            count = min(_BATCH, len(windows) - start)
            batch[:count] = np.clip(windows[start : start + count], -FARTHEST, FARTHEST)
            outputs = self._session.run(OUTPUTS, {INPUT: batch})
            rebuilt[start : start + count], critic[start : start + count] = (each[:count] for each in outputs)
        return rebuilt, critic

    def profile_for(self, series: str, channel: str, level: float) -> int | None:
        """The number of the channel's own profile, else of the nearest whose range holds its level."""
        if (series, channel) in self._named:
            return self._named[series, channel]
        means, lows, spans = self._scalings
        holds = (lows <= level) & (level <= lows + spans)
        return int(np.where(holds, np.abs(means - level), np.inf).argmin()) if holds.any() else None


_in_use: WeakValueDictionary[bytes, FrozenModel] = WeakValueDictionary()


def open_model(content: bytes, origin: str) -> FrozenModel:
    """All rules and partitions that use a model share one session."""
    return _in_use.get(content) or _in_use.setdefault(content, FrozenModel(content, origin))


def sealed(content: bytes) -> bytes:
    """Replace the last DIGITS bytes, which hold a place for it, with the checksum."""
    return content[:-DIGITS] + sha256(content[:-DIGITS]).hexdigest().encode()
