"""Users' names and labels, in the form that Prometheus and Alertmanager accept."""

import re
from collections.abc import Callable, Collection, Mapping
from hashlib import blake2b

_LONGEST_NAME = 100
_LONGEST_VALUE = 500


def digest(text: str) -> str:
    """Stands for a text where it would need escaping, or be too long."""
    return blake2b(text.encode(), digest_size=8).hexdigest()


def clip(text: str) -> str:
    """Different texts stay different."""
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 17]}…{digest(text)}"


def scope_text(scope: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in sorted(scope.items())) or "the whole fleet"


def classic_name(name: str) -> str:
    """By the rule that held before Prometheus 3 and Alertmanager 0.27."""
    return re.sub(r"[^a-zA-Z0-9_]|^(?=[0-9]|$)", "_", name[:_LONGEST_NAME])


def snake_name(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", classic_name(name)).lower()


def export_labels(
    labels: Mapping[str, str], reserved: Collection[str], rename: Callable[[str], str] = classic_name
) -> dict[str, str]:
    """Keep every label, under a name that is not reserved. Names that need no change choose first."""
    exported: dict[str, str] = {}
    for given in sorted(labels, key=lambda given: (rename(given) != given or given in reserved, given)):
        name = plain = rename(given)
        tries = 0
        while name in reserved or name in exported or name.startswith("__"):
            tries += 1
            name = f"exported_{plain}" if tries == 1 else f"exported_{plain}_{tries}"
        exported[name] = clip(labels[given])
    return exported
