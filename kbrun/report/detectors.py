"""The views of a trained detector, and of the signals' ranking."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.console import Console

from kbrun.kb.detector import Detector, Perceptron, Sugeno
from kbrun.learn.distances import INSTANTS, Distances
from kbrun.report.scores import milliseconds, show_measures
from kbrun.report.terminal import counted, plain, text_table
from kbrun.studies.scoring import Evaluation
from kbrun.studies.training import Trained

TERMS_IN_A_LINE = 2


def show_ranking(out: Console, ranking: Sequence[Distances]) -> None:
    if not ranking:
        out.print(plain("No ranking: it needs stable and unstable events with a t_clear."))
        return
    title = f"Signals by the distance between their classes, to {INSTANTS[-1]:g} s after clearing"
    rows = [
        [one.signal, *(f"{x:.2f}" for x in (one.mean_1, one.max_1, one.mean_2, one.max_2))]
        for one in ranking
    ]
    out.print(plain(title, "bold"))
    out.print(text_table(["Signal", "Mean Δ1", "Max Δ1", "Mean Δ2", "Max Δ2"], rows, left=1))
    out.print(plain("Δ1: between means. Δ2: between standard deviations. 1 is the signal's range."))


def _stage_name(stage: Perceptron | Sugeno) -> str:
    if isinstance(stage, Sugeno):
        return f"an ANFIS of {counted(len(stage.rules), 'rule')}"
    return f"a {'-'.join(str(len(layer)) for layer in stage.layers)} perceptron"


def fuzzy_rules(stage: Sugeno, inputs: Sequence[tuple[str, str]]) -> Iterator[str]:
    """`inputs` are names and units."""
    for number, rule in enumerate(stage.rules, 1):
        near = [
            f"{name} is about {centre:.4g} ± {width:.3g} {unit}".rstrip()
            for (name, unit), centre, width in zip(inputs, rule.centres, rule.widths, strict=True)
        ]
        terms = [
            f"{'-' if slope < 0 else '+'} {abs(slope):.3g} × {name}"
            for (name, _), slope in zip(inputs, rule.slopes, strict=True)
        ]
        yield f"Rule {number}"
        yield from (f"  {'and' if n else 'if':4} {words}" for n, words in enumerate(near))
        yield f"  then output = {rule.constant:.3g}"
        for start in range(0, len(terms), TERMS_IN_A_LINE):
            yield f"       {' '.join(terms[start : start + TERMS_IN_A_LINE])}"


def show_detector(out: Console, detector: Detector, signal: str) -> None:
    stages = ", then ".join(map(_stage_name, detector.stages))
    window = f"{detector.samples} samples of {signal} over {milliseconds(detector.window)}"
    out.print(plain(f"From {window}: {stages}.", "bold"))
    samples = [
        (f"{signal} {milliseconds(age)} ago" if age else f"{signal} now", detector.unit)
        for age in detector.ages
    ]
    for number, stage in enumerate(detector.stages):
        if isinstance(stage, Sugeno):
            inputs = [("the network's output", "")] * bool(number) + samples
            out.print(plain("\n".join(["", *fuzzy_rules(stage, inputs[: stage.inputs])])))
            out.print(plain("\nThe outputs are averaged, by how well each rule's conditions hold."))


def show_trained(out: Console, trained: Trained, held_out: Evaluation) -> None:
    show_detector(out, trained.detector, trained.signal.name)
    out.print(plain(f"\nThe threshold is {trained.threshold:g}. Held out from training were"))
    show_measures(out, replace(held_out, scores=(replace(held_out.scores[0], kb=""),)))
    caution = "The threshold was set on these: score it on other events with `kbrun evaluate`."
    out.print(plain(f"\n{caution}"))
