"""The one place that imports Experta, which needs care on current Pythons."""

import collections
import collections.abc
import logging
from collections.abc import Callable, Sequence
from typing import Any

# Experta pins frozendict 1.2, which looks for `collections.Mapping`. It also calls
# `logging.basicConfig()`, which does nothing while the root logger has a handler.
_guard = logging.NullHandler()
logging.root.addHandler(_guard)
collections.Mapping = collections.abc.Mapping  # type: ignore[attr-defined]
try:
    from experta import MATCH, NOT, TEST, Fact, KnowledgeEngine, L, Rule
    from experta.strategies import DepthStrategy
finally:
    del collections.Mapping  # type: ignore[attr-defined]
    logging.root.removeHandler(_guard)
logging.getLogger("experta.watchers").setLevel(logging.CRITICAL)

__all__ = ["MATCH", "NOT", "TEST", "Fact", "L", "Production", "build_engine"]

Production = tuple[Sequence[Any], Callable[..., None]]  # patterns, and what to do

# Its cache of keys never hits, and each look-up compares with all the alike activations in it.
_Uncached = type("Uncached", (DepthStrategy,), {"get_key": DepthStrategy.get_key.__wrapped__})


def build_engine(productions: Sequence[Production]) -> Any:
    """An engine whose rules fire in the order given.

    Each has a salience of its own: among equals, Experta can fire a cancelled activation.
    """
    rules = {
        f"rule_{number}": Rule(*patterns, salience=-number)(action)
        for number, (patterns, action) in enumerate(productions)
    }
    return type("Engine", (KnowledgeEngine,), rules | {"__strategy__": _Uncached})()
