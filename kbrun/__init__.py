"""An expert-system shell for out-of-step protection."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kbrun.engine.knowledge import KnowledgeBase, load
    from kbrun.engine.result import Result
    from kbrun.kb.diagnostics import InputError
    from kbrun.records.reader import read
    from kbrun.records.record import Record

__all__ = ["InputError", "KnowledgeBase", "Record", "Result", "load", "read"]

_HOMES = {
    "InputError": "kb.diagnostics",
    "KnowledgeBase": "engine.knowledge",
    "Record": "records.record",
    "Result": "engine.result",
    "load": "engine.knowledge",
    "read": "records.reader",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that each command pays only for what it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'kbrun' has no attribute '{name}'")
    return getattr(import_module(f"kbrun.{_HOMES[name]}"), name)
