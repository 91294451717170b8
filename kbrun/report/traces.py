"""A trace as a tree in the terminal."""

from rich.text import Text
from rich.tree import Tree

from kbrun.engine.explain import Opinion, Proof, Trace
from kbrun.report.colouring import coloured
from kbrun.report.terminal import DECISION_STYLES, SOURCE_NAMES, plain

_TRUTH_STYLES = {"true": "green", "false": "red", "unknown": "magenta"}
SHORT_DEPTH = 2


def proof_line(proof: Proof) -> Text:
    line = Text.assemble(
        coloured(proof.text), ": ", plain(proof.value, _TRUTH_STYLES.get(proof.value, ""))
    )
    if proof.detail:
        line.append_text(plain(f", {proof.detail}"))
    if proof.margin is not None:
        line.append(f", margin {proof.margin:+.3g} {proof.unit}".rstrip())
    if proof.formula:
        line.append_text(plain(f" = {proof.formula}"))
    return line


def add_proofs(
    tree: Tree, proofs: tuple[Proof, ...], place: str = "", depth: int | None = None
) -> None:
    """A line's file:line is shown where it differs from that of the line above it."""
    for proof in proofs:
        line = proof_line(proof)
        if proof.place != place:
            line.append_text(plain(f"  {proof.place}", "dim"))
        branch = tree.add(line)
        if depth != 1:
            add_proofs(branch, proof.parts, proof.place, depth and depth - 1)


def opinion_line(opinion: Opinion) -> Text:
    line = plain(f"{SOURCE_NAMES[opinion.source]}: {opinion.says}")
    if opinion.rule:
        line.append_text(
            Text.assemble(plain(f", by {opinion.rule}"), plain(f"  {opinion.place}", "dim"))
        )
    return line


def trace_tree(trace: Trace, elements: str | None = None, depth: int | None = None) -> Tree:
    tree = Tree(
        Text.assemble(
            f"{trace.time:.3f} s  ",
            (f"{trace.output} {'on' if trace.on else 'off'}", DECISION_STYLES[trace.output]),
            plain(f" for {elements or trace.element}"),
        )
    )
    title = f"rule {trace.rule}" + (f' "{trace.description}"' if trace.description else "")
    rule = tree.add(Text.assemble(plain(title, "bold"), plain(f"  {trace.place}", "dim")))
    add_proofs(rule, trace.conditions, trace.place, depth)
    sources = tree.add(Text("the sources", "bold"))
    for opinion in trace.sources:
        sources.add(opinion_line(opinion))
    tree.add(Text.assemble(("why", "bold"), plain(f": {'; '.join(trace.reasons)}")))
    return tree
