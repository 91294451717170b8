"""The terminal view of `kbrun promote`."""

from rich.console import Console

from kbrun.report.scores import show_measures, what_happened
from kbrun.report.terminal import plain
from kbrun.studies.promotion import Promotion

CHANGES_SHOWN = 10  # besides all that are for the worse


def show_promotion(out: Console, promotion: Promotion) -> None:
    show_measures(out, promotion.evaluation)
    differences = promotion.differences
    out.print(plain(f"\nFiles that differ: {', '.join(promotion.files) or 'none'}"))
    out.print(plain(f"Events decided differently, or at another time: {len(differences)}"))
    shown = [one for rank, one in enumerate(differences) if one.harm > 0 or rank < CHANGES_SHOWN]
    for one in shown:
        style = "red" if one.harm > 0 else "green" if one.harm else ""
        lines = f"  {one.after.event}\n    was {what_happened(one.before)}"
        out.print(plain(f"{lines}\n    now {what_happened(one.after)}", style), soft_wrap=True)
    if len(shown) < len(differences):
        out.print(plain(f"  and {len(differences) - len(shown)} more, all in --json"))
    out.print(plain(f"\n{_outcome(promotion)}", "bold"), soft_wrap=True)


def _outcome(promotion: Promotion) -> str:
    if promotion.refusals:
        return (
            f"Refused, and nothing is changed. The candidate has {'; '.join(promotion.refusals)}."
        )
    if promotion.promoted:
        return f"Promoted. The old knowledge is kept in {promotion.previous}"
    if not promotion.files:
        return "The candidate is the running knowledge already."
    return "The candidate passes. Nothing is changed in a dry run."
