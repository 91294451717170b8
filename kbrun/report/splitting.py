"""Where to split, as `kbrun run` shows it."""

from rich import box
from rich.console import Console
from rich.table import Table

from kbrun.engine.phrases import listed
from kbrun.report.terminal import plain
from kbrun.studies.splitting import Split


def _centre(split: Split) -> str:
    if not split.centre:
        return "No branch holds the electrical centre: it is inside a machine, or was not recorded."
    places = [f"{it.branch} ({it.position:.0%} along, {it.time:.3f} s)" for it in split.centre]
    return f"The electrical centre of the first slip is on {listed(places)}."


def show_split(out: Console, split: Split) -> None:
    if split.note:
        proposal = f"no proposal, because {split.note}."
    elif split.cut:
        proposal = (
            f"open {listed(list(split.cut))} to part {listed(split.separating)} from the rest. "
            f"That interrupts {split.interrupted_mw:,.0f} MW."
        )
    else:
        proposal = f"no branch still ties {listed(split.separating)} to the rest."
    out.print(plain(f"\nWhere to split: {proposal}", "bold"), soft_wrap=True)
    if split.centre or not split.note:
        out.print(plain(_centre(split)), soft_wrap=True)
    if split.opened:
        out.print(plain(f"Already open: {listed(split.opened)}."), soft_wrap=True)
    table = Table("island's machines", "buses", "balance", box=box.SIMPLE_HEAD, pad_edge=False)
    for island in split.islands:
        balance = f"{abs(island.surplus_mw):,.0f} MW {'short' if island.surplus_mw < 0 else 'over'}"
        table.add_row(plain(" ".join(island.machines) or "none"), str(len(island.buses)), balance)
    out.print(table if split.islands else "")
