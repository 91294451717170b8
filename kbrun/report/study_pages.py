"""The HTML pages of `kbrun learn` and `kbrun evaluate`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kbrun.kb.model import OST
from kbrun.report.page import DECISION_COLOURS, chart, write_page
from kbrun.report.scores import headline, measure_rows, what_happened
from kbrun.studies.scoring import Evaluation, Score

if TYPE_CHECKING:  # scoring does not wait for scikit-learn
    from kbrun.learn.induction import Learned

RANKS_DRAWN = 20
MARK = DECISION_COLOURS[OST]


def write_learning_page(path: Path, learned: "Learned", origin: str, rules: str) -> None:
    from kbrun.report.learning import caution, listings, summary

    ranks = min(len(learned.ranking), RANKS_DRAWN)
    write_page(
        path,
        "learning.html",
        summary=summary(learned),
        caution=caution(learned),
        origin=origin,
        notes=learned.notes,
        curves=chart(partial(_pruning_and_roc, learned)),
        ranking=chart(partial(_ranking, learned), height=0.8 + 0.22 * ranks),
        listings=listings(learned),
        rules=rules,
    )


def write_evaluation_page(path: Path, evaluation: Evaluation) -> None:
    scores = evaluation.scores
    timed = any(score.decision_time or score.lead_on_slip for score in scores)
    write_page(
        path,
        "evaluation.html",
        headline=headline(evaluation),
        scores=scores,
        measures=[
            [title.replace("  ", "\N{EM SPACE}"), *cells] for title, *cells in measure_rows(scores)
        ],
        times=chart(partial(_times, scores)) if timed else None,
        worst=[[(one.event, what_happened(one)) for one in score.worst] for score in scores],
        errors=evaluation.errors,
    )


def _pruning_and_roc(learned: "Learned", figure: Figure) -> None:
    pruning, roc = figure.subplots(1, 2, width_ratios=[3, 2])
    sizes, chosen = learned.sizes, learned.chosen
    leaves, errors = [size.leaves for size in sizes], [size.standard_error for size in sizes]
    costs = [size.cost for size in sizes]
    pruning.errorbar(leaves, costs, errors, marker=".", elinewidth=0.6, label="cross-validated")
    pruning.plot(
        leaves, [size.training_cost for size in sizes], "--", color="grey", label="training"
    )
    pruning.plot(chosen.leaves, chosen.cost, "o", color=MARK, zorder=3, label="chosen")
    pruning.set(title="Pruning", xlabel="Leaves", ylabel="Relative cost")
    pruning.set_ylim(bottom=0)
    pruning.xaxis.set_major_locator(MaxNLocator(integer=True))
    pruning.legend()
    roc.plot(*zip(*learned.roc, strict=True))
    roc.plot([0, 1], [0, 1], ":", color="grey")
    roc.set_title(f"ROC of the chosen size: area {chosen.roc_area:.4f}")
    roc.set(xlabel="Stable rows called unstable", ylabel="Unstable rows called unstable")
    for axis in (roc.xaxis, roc.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _ranking(learned: "Learned", figure: Figure) -> None:
    axes, ranks = figure.subplots(), learned.ranking[:RANKS_DRAWN]
    axes.barh(
        range(len(ranks)),
        [rank.score for rank in ranks],
        color=["C0" if rank.splits else "silver" for rank in ranks],
        tick_label=[rank.feature[:40] for rank in ranks],
    )
    axes.set(xlabel="Score", ylim=(len(ranks) - 0.4, -0.6))


def _times(scores: Sequence[Score], figure: Figure) -> None:
    panels = (
        ("decision_time", "Tripped within this time of clearing", False),
        ("lead_on_slip", "Tripped at least this long before the slip", True),
    )
    for axes, (measure, title, falling) in zip(figure.subplots(1, 2), panels, strict=True):
        for number, score in enumerate(scores):
            known = (getattr(one, measure) for one in score.events)
            times = sorted((1e3 * time for time in known if time is not None), reverse=falling)
            shares = [count / (score.unstable or 1) for count in range(len(times) + 1)]
            steps = [*times[:1], *times]
            axes.step(steps, shares[: len(steps)], where="post", c=f"C{number}", label=score.kb)
        axes.set(title=title, xlabel="ms", ylabel="Unstable events", ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend()
