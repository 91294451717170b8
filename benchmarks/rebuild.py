"""Rebuild the shipped trees from their studies: `python benchmarks/rebuild.py [ieee39] [smib]`.

This is `kbrun simulate`, then `kbrun learn --teacher` for each source, except that the features
are computed once for both trees. Events already in the folder are not simulated again.
"""

import argparse
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from kbrun.compiler.trees import Feature
from kbrun.kb.files import write_text
from kbrun.kb.model import IDSS, SELF, WINDOW_COMPLETE
from kbrun.learn.cart import Method
from kbrun.learn.table_rows import Choice
from kbrun.studies.candidates import candidate
from kbrun.studies.gathering import features_in, gather
from kbrun.studies.library import read_library
from kbrun.studies.provenance import of_events
from kbrun.studies.teaching import plant_taught

ROOT = Path(__file__).resolve().parent.parent
STUDIES = ("train", "critical", "border", "hard-train")
METHOD = Method(folds=3, max_leaves=60, false_trip_cost=300)
SURENESS = {"ieee39": {SELF: 6, IDSS: 8}, "smib": {SELF: 4, IDSS: 4.5}}
SUMS = {"ieee39": 4, "smib": 3}
NOT_FEATURES = (  # they find faults
    *("voltage_step", "voltage_fall", "voltage_before_fault", "since_fault_began"),
    *("mean_power_jump", "size_of_step", "rest_of_step"),
)


def rows_of(source, rows):
    """The replica learns from complete windows; the other tree from nothing that needs one."""
    names = [feature.name for feature in rows.features[:-1]]
    columns = [n for n, name in enumerate(names) if source == IDSS or "window" not in name]
    if source == IDSS:
        rows = rows.only(rows.x[:, -1] == 1)
    return replace(rows, features=tuple(rows.features[n] for n in columns), x=rows.x[:, columns])


def rebuild(name, folder, jobs):
    for study in (f"{name}-{part}" for part in STUDIES):
        if not (folder / study / "labels.csv").exists():
            command = ["simulate", ROOT / f"examples/studies/{study}.toml", "--output"]
            subprocess.run([sys.executable, "-m", "kbrun", *command, folder / study], check=True)
    events = read_library([folder / f"{name}-{part}" for part in STUDIES])
    home, origin = ROOT / "rules" / name, of_events(events)
    with candidate(home, SELF, None) as draft:
        features = [*features_in(draft.kb.base, Choice((), NOT_FEATURES)), Feature(WINDOW_COMPLETE)]
        rows = gather(draft.kb, events, SELF, features, jobs=jobs)
    for source in (SELF, IDSS):
        with candidate(home, source, None) as draft:
            own = rows_of(source, rows)
            learned = plant_taught(
                draft, own, METHOD, origin, SURENESS[name][source], SUMS[name], jobs
            )
            write_text(home / f"{source}.kbr", draft.text)
        print(f"{name} {source}: {learned.chosen.leaves} leaves", *learned.notes, sep="\n  ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SURENESS))
    parser.add_argument("--events", type=Path, default=ROOT / "events")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    for one in options.names:
        rebuild(one, options.events, options.jobs)
