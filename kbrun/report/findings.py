"""What `kbrun check` shows."""

from typing import Any

from rich.console import Console
from rich.text import Text

from kbrun.compiler.check import Review
from kbrun.compiler.solver import Finding
from kbrun.kb.diagnostics import Span
from kbrun.report.terminal import counted, plain


def _place(finding: Finding) -> str:
    return finding.where.place if isinstance(finding.where, Span) else finding.where


def _lines(finding: Finding) -> Text:
    label = (
        ("undecided" if finding.kind == "undecided" else "note") if finding.note else finding.kind
    )
    style = "yellow" if finding.note else "bold red"
    text = Text.assemble(
        plain(f"{_place(finding)}: "), (label, style), plain(f": {finding.message}")
    )
    if finding.example:
        values = ", ".join(f"{name} = {value}" for name, value in finding.example.items())
        text.append_text(plain(f"\n  for example: {values}"))
    if finding.help:
        text.append_text(plain(f"\n  help: {finding.help}", "dim"))
    return text


def show_review(out: Console, name: str, review: Review) -> None:
    for finding in (*review.notes, *review.findings):
        out.print(_lines(finding), soft_wrap=True)
    undecided = sum(note.kind == "undecided" for note in review.notes)
    summary = plain(f"{name}: ")
    if review.findings:
        summary.append(counted(len(review.findings), "finding"), "bold red")
    else:
        summary.append("no findings", "bold green")
    if undecided:
        summary.append(f", and {counted(undecided, 'question')} undecided", "yellow")
    summary.append(f" (at {review.rate:g} frames/s)", "dim")
    out.print(summary, soft_wrap=True)


def review_as_dict(name: str, review: Review) -> dict[str, Any]:
    def listed(findings: tuple[Finding, ...]) -> list[dict[str, Any]]:
        keys = ("kind", "message", "help", "example")
        return [{"place": _place(one)} | {k: getattr(one, k) for k in keys} for one in findings]

    return {
        "kb": name,
        "rate": review.rate,
        "findings": listed(review.findings),
        "notes": listed(review.notes),
    }
