"""The units that dashboards write after a number, and change from cell to cell."""

from collections.abc import Iterable

_DECIMAL = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_BINARY = {"Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40, "Pi": 2.0**50}
_FRACTIONS = {"m": 1e-3, "µ": 1e-6, "μ": 1e-6, "n": 1e-9}
_SHORT = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12}
_RATES = ["req/s", "reqps", "ops/s", "ops", "io/s", "iops", "c/s", "rd/s", "wr/s", "rpm"]
_RATES += ["req/min", "ops/min"]
_SECONDS = {"ns": 1e-9, "µs": 1e-6, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1.0, "sec": 1.0}
_SPANS = {"min": 60.0, "hour": 3_600.0, "day": 86_400.0, "week": 604_800.0, "year": 31_536_000.0}


def _prefixed(prefixes: dict[str, float], unit: str) -> dict[str, float]:
    return {prefix + unit: size for prefix, size in prefixes.items()}


# Within a family, units convert into one another. Spaces are left out.
_FAMILIES = [
    _SHORT,
    _SECONDS | {name + plural: size for name, size in _SPANS.items() for plural in ("", "s")},
    *(_prefixed(_DECIMAL | _BINARY, unit) for unit in ("B", "B/s", "Bps", "b", "b/s", "bps", "p/s", "pps")),
    *(_prefixed(_DECIMAL | _FRACTIONS, unit) for unit in ("W", "Wh", "VA", "V", "A", "Hz", "Pa", "bar")),
    *(_prefixed(_SHORT | {"B": 1e9}, unit) for unit in _RATES),
    *({unit: 1.0} for unit in ("%", "°C", "°F", "dB", "dBm", "ppm")),
]
_FAMILY_OF = {unit: family for family in _FAMILIES for unit in family}


def is_known(unit: str) -> bool:
    return unit in _FAMILY_OF


def references(units: Iterable[str]) -> tuple[str, ...]:
    """The first of each family: a column's numbers are converted to these."""
    chosen: list[str] = []
    for unit in units:
        if unit not in conversions(chosen):
            chosen.append(unit)
    return tuple(chosen)


def conversions(references: Iterable[str]) -> dict[str, float]:
    """What a number in each unit is multiplied by."""
    factors = {"": 1.0}
    for unit in references:
        family = _FAMILY_OF.get(unit, {unit: 1.0})
        factors |= {other: size / (1 if family is _SHORT else family[unit]) for other, size in family.items()}
    return factors
