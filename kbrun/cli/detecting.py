"""What `kbrun learn` does for a detector, and for the ranking of signals."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from kbrun.compiler.sources import SUFFIX
from kbrun.compiler.trees import Feature
from kbrun.engine.knowledge import KnowledgeBase, load
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import CONFIRMATION, SELF
from kbrun.learn.table_rows import Choice
from kbrun.report.detectors import show_ranking, show_trained
from kbrun.report.progress import progress_bar
from kbrun.report.terminal import console
from kbrun.studies import provenance, training
from kbrun.studies.candidates import candidate
from kbrun.studies.courses import Course, gather_courses, ranking
from kbrun.studies.gathering import features_in
from kbrun.studies.library import LabelledEvent
from kbrun.studies.replay import Reader
from kbrun.studies.scoring import evaluate


@dataclass(frozen=True)
class Job:
    kb: str
    events: Sequence[LabelledEvent]
    reader: Reader
    jobs: int | None
    cluster: str | None
    as_json: bool

    def courses(self, kb: KnowledgeBase, source: str, names: Sequence[str]) -> list[Course]:
        with progress_bar("Computing signals") as progress:
            return gather_courses(
                kb, self.events, source, names, self.reader, self.jobs, self.cluster, progress
            )


def rank(job: Job, choice: Choice) -> None:
    kb = load(job.kb)
    names = [one.name for one in features_in(kb.base, choice, job.kb)]
    ranked = ranking(job.courses(kb, SELF, names), names)
    if job.as_json:
        print(json.dumps({"ranking": ranked}, default=asdict))
    else:
        show_ranking(console(), ranked)


def learn(
    job: Job,
    choice: Choice,
    recipe: training.Recipe,
    source: str,
    output: Path | None,
    replace: bool,
) -> None:
    if output and output.suffix.casefold() == SUFFIX:
        raise InputError("a detector is rules and a model file", "--output", "name a folder")
    with candidate(job.kb, source, output, replace) as draft:
        signal = _only(features_in(draft.kb.base, choice, job.kb))
        courses = job.courses(draft.kb, source, [signal.name, CONFIRMATION])
        print(f"training on {signal.name} from {len(courses)} events", file=sys.stderr)
        trained = training.train(courses, signal, recipe)
        training.plant(draft, trained, provenance.of_events(job.events))
        with progress_bar("Replaying the held-out events") as progress:
            held_out = evaluate(
                [draft.kb], trained.held_out, job.reader, None, job.jobs, job.cluster, progress
            )
        if output:
            draft.save(output)
    if source not in held_out.scores[0].sources:
        print("warning: the detector tripped none of the held-out slips", file=sys.stderr)
    if job.as_json:
        written = {"output": output and str(output), "source": source, "rules": draft.text}
        found = {"model": trained.detector.model_dump(), "threshold": trained.threshold}
        print(json.dumps(written | found | {"held_out": held_out.scores[0]}, default=asdict))
    else:
        show_trained(console(), trained, held_out)
        print(f"Written to {output}" if output else "Nothing is written without --output.")


def _only(features: Sequence[Feature]) -> Feature:
    if len(features) > 1:
        hint = "name it with --feature; --rank shows which tell most"
        raise InputError(f"a detector reads one signal, not {len(features)}", help=hint)
    return features[0]
