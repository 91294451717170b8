"""The remarks at the head of a tree's file: what it came from, in words true on any machine."""

import hashlib
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from kbrun.compiler.trees import LINE_WIDTH
from kbrun.engine.knowledge import KnowledgeBase
from kbrun.learn.induction import Learned
from kbrun.studies.library import LabelledEvent


def fingerprint(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def of_file(path: Path) -> str:
    return f"{path.name} (content hash {fingerprint([path])})"


def of_events(events: Sequence[LabelledEvent]) -> str:
    folders = Counter(event.path.resolve().parent.name for event in events)
    listed = ", ".join(f"{count} events in {name}" for name, count in folders.items())
    return f"{listed} (content hash {fingerprint(event.path for event in events)})"


def learning_remarks(learned: Learned, data: str, parent: KnowledgeBase | None) -> list[str]:
    method, chosen, rows = learned.method, learned.chosen, learned.training
    prior = "as in the data" if method.unstable_prior is None else f"{method.unstable_prior:g}"
    within = f"Chosen within {method.standard_errors:g} standard error of the least cost in"
    choice = within if method.prune else "Kept whole, and scored by"
    paragraphs = [
        f"Learned by `kbrun learn` from {data}"
        + (f", for the knowledge base {parent.name} ({parent.hash})." if parent else "."),
        f"Rows: {rows.stable_as_stable + rows.stable_as_unstable} stable and "
        f"{rows.unstable_as_stable + rows.unstable_as_unstable} unstable, "
        f"with {len(learned.ranking)} features on offer.",
        f"CART: unstable prior {prior}, a false trip costs {method.false_trip_cost:g} misses, "
        f"at most {method.max_leaves} leaves of at least {method.min_leaf} rows, "
        f"splits sought on at most {method.max_rows} rows, seed {method.seed}.",
        f"{choice} {learned.folds}-fold cross-validation: {chosen.leaves} leaves, relative cost "
        f"{chosen.cost:.4f} ± {chosen.standard_error:.4f}, ROC area {chosen.roc_area:.4f}, "
        f"row accuracy {learned.cross_validated.accuracy:.2%}.",
    ]
    return [textwrap.fill(paragraph, LINE_WIDTH - 2) for paragraph in paragraphs]
