"""An answer to "why?" or "why not?" in the terminal: one sentence, then the proof."""

from dataclasses import replace

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from kbrun.engine.explain import Proof
from kbrun.engine.findings import Finding
from kbrun.engine.history import History
from kbrun.engine.questions import Answer
from kbrun.kb.model import OPERATOR
from kbrun.report.decisions import provenance
from kbrun.report.terminal import SOURCE_NAMES, plain
from kbrun.report.traces import add_proofs, opinion_line

MAX_FAILED = 6
TRUTHS = ("true", "false", "unknown")


def brief(proofs: tuple[Proof, ...], facts: int = 1) -> tuple[Proof, ...]:
    """Conditions only, opened through so many facts. A comparison already shows its values."""
    kept = []
    for proof in proofs:
        left = facts - bool(proof.name)
        is_opened = left >= 0 and proof.measured is None and proof.value in TRUTHS
        kept.append(replace(proof, formula="", parts=brief(proof.parts, left) if is_opened else ()))
    return tuple(kept)


def brief_conditions(finding: Finding) -> tuple[Proof, ...]:
    """Beside a failure, what holds is not worth opening."""
    proofs = (replace(p, parts=()) if finding.failed and p.holds else p for p in finding.conditions)
    return brief(tuple(proofs), 2 if finding.source == OPERATOR else 1)


def title(finding: Finding) -> str:
    if finding.source != OPERATOR:
        return ", ".join(filter(None, [SOURCE_NAMES[finding.source], finding.rule]))
    return f"rule {finding.rule}" + (f' "{finding.description}"' if finding.description else "")


def _heading(words: str, place: str | None = None) -> Tree:
    return Tree(Text.assemble(plain(words, "bold"), plain(f"  {place}" if place else "", "dim")))


def _conditions(finding: Finding, full: bool) -> Tree:
    tree = _heading(f"{finding.time:.3f} s, {finding.element}: {title(finding)}", finding.place)
    proofs = finding.conditions if full else brief_conditions(finding)
    add_proofs(tree, proofs, finding.place or "")
    return tree


def _failed(finding: Finding, full: bool) -> Tree:
    tree = _heading("What stood in the way")
    named = finding.failed if full else finding.failed[:MAX_FAILED]
    add_proofs(tree, brief(named))
    if len(named) < len(finding.failed):
        tree.add(f"and {len(finding.failed) - len(named)} more")
    return tree


def _sources(answer: Answer) -> Tree:
    tree = _heading(f"The sources at {answer.time:.3f} s, for {answer.element}")
    for opinion in answer.sources:
        tree.add(Text.assemble(opinion_line(opinion), plain(f"  [{opinion.health}]")))
    if answer.reasons:
        tree.add(plain(f"merged: {'; '.join(answer.reasons)}"))
    return tree


def veto_tree(vetoes: tuple[Finding, ...], heading: str, full: bool = False) -> Tree:
    tree = _heading(heading if vetoes else f"{heading}: none")
    for veto in vetoes:
        line = Text.assemble(
            plain(f"{title(veto)} {veto.summary}"), plain(f"  {veto.place}", "dim")
        )
        add_proofs(
            tree.add(line), veto.conditions if full else brief(veto.conditions), str(veto.place)
        )
    return tree


def _timers(timers: tuple[Proof, ...]) -> Tree:
    tree = _heading("Pending timers" if timers else "Pending timers: none")
    for timer in timers:
        tree.add(
            Text.assemble(plain(f"{timer.text}: {timer.detail}"), plain(f"  {timer.place}", "dim"))
        )
    return tree


def _other_misses(others: tuple[Finding, ...], output: str) -> Tree:
    tree = _heading(f"Other ways to {output}, each at its closest")
    for finding in others:
        line = plain(f"{finding.time:.3f} s, {finding.element}: {finding.summary}")
        tree.add(Text.assemble(line, plain(f"  {finding.place or ''}", "dim")))
    return tree


def show_answer(
    out: Console, answer: Answer, history: History, full: bool, one_line: bool = True
) -> None:
    """With `one_line` the sentence is not wrapped, so that `head -1` gives all of it."""
    out.print(plain(answer.sentence, "bold"), soft_wrap=one_line)
    closest, others = answer.findings[:1], answer.findings[1:]
    sections = [_failed(finding, full) for finding in closest if finding.failed]
    sections += [_conditions(finding, full) for finding in closest]
    sections += [_sources(answer), veto_tree(answer.vetoes, "Vetoes", full), _timers(answer.timers)]
    if others:
        sections.append(_other_misses(others, answer.output))
        sections += [_conditions(finding, full) for finding in others if full]
    for section in sections:
        out.print("", section)
    out.print()
    out.print(provenance(history.kb.name, history.kb.hash, history.kb.overrides))
