"""The views of `kbrun learn`: the first paper's four tables."""

from typing import NamedTuple

from rich.console import Console

from kbrun.learn.induction import Confusion, Learned
from kbrun.report.terminal import plain, text_table

RANKS_SHOWN = 20


class Listing(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]
    words: int = 1  # this many columns, from the left, hold no numbers
    marked: tuple[int, ...] = ()


def summary(learned: Learned) -> str:
    chosen, used = learned.chosen, sum(rank.splits > 0 for rank in learned.ranking)
    return (
        f"A tree of {chosen.leaves} {'leaf' if chosen.leaves == 1 else 'leaves'} on {used} of "
        f"{len(learned.ranking)} features: cross-validated relative cost {chosen.cost:.4f} ± "
        f"{chosen.standard_error:.4f}, row accuracy {learned.cross_validated.accuracy:.2%}."
    )


def caution(learned: Learned) -> str:
    return (
        f"In cross-validation {learned.cross_validated.stable_events_hit} of "
        f"{learned.stable_events} stable events have a row that is called unstable. "
        "Rows flatter a relay: score it on other events with `kbrun evaluate`."
    )


def pruning(learned: Learned) -> Listing:
    headings = [
        "",
        "Leaves",
        "Cost",
        "± error",
        "On training",
        "ROC area",
        "Rows right",
    ]
    rows = [
        [
            "chosen" if size == learned.chosen else "",
            str(size.leaves),
            *(
                f"{x:.4f}"
                for x in (size.cost, size.standard_error, size.training_cost, size.roc_area)
            ),
            f"{size.row_accuracy:.2%}",
        ]
        for size in learned.sizes
    ]
    title = f"Pruning: relative cost by {learned.folds}-fold cross-validation"
    return Listing(title, headings, rows, marked=(learned.sizes.index(learned.chosen),))


def ranking(learned: Learned) -> Listing:
    rows = [
        [rank.feature, f"{rank.score:.1f}", str(rank.splits)]
        for place, rank in enumerate(learned.ranking)
        if place < RANKS_SHOWN or rank.splits
    ]
    return Listing("Variable ranking, with surrogates", ["Feature", "Score", "Splits"], rows)


def leaf_statistics(learned: Learned) -> Listing:
    headings = [
        "Leaf",
        "Says",
        "Stable\nrows",
        "Unstable\nrows",
        "Stable\nevents",
        "Unstable\nevents",
    ]
    rows = [
        [
            one.rule,
            one.outcome,
            *map(str, (one.stable_rows, one.unstable_rows, one.stable_events, one.unstable_events)),
        ]
        for one in learned.leaves
    ]
    return Listing("Leaves", headings, rows, words=2)


def confusion(learned: Learned) -> Listing:
    def lines(name: str, table: Confusion) -> list[list[str]]:
        def line(truth: str, stable: int, unstable: int, right: int) -> list[str]:
            return [
                name,
                truth,
                str(stable),
                str(unstable),
                f"{right / (stable + unstable or 1):.2%}",
            ]

        secure, caught = table.stable_as_stable, table.unstable_as_unstable
        return [
            line("stable", secure, table.stable_as_unstable, secure),
            line("unstable", table.unstable_as_stable, caught, caught),
        ]

    rows = lines("training", learned.training) + lines("held out", learned.cross_validated)
    headings = ["Rows", "Truly", "Called stable", "Called unstable", "Right"]
    return Listing("Confusion table", headings, rows, words=2)


def listings(learned: Learned) -> list[Listing]:
    return [table(learned) for table in (pruning, ranking, leaf_statistics, confusion)]


def show_learned(out: Console, learned: Learned) -> None:
    out.print(plain(summary(learned), "bold"))
    for listing in listings(learned):
        out.print(plain(f"\n{listing.title}", "bold"))
        out.print(text_table(listing.headings, listing.rows, listing.words))
    out.print(plain(f"\n{caution(learned)}"))
