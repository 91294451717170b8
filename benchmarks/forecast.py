"""Fit the weights of `at_slip` in ieee39, and print them for its kb.toml.

    python benchmarks/forecast.py events/ieee39-train events/ieee39-slips

They are chosen so that, from the trip on, the gap between the groups that truly part is the widest.
"""

import csv
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import kbrun
from kbrun.studies.replay import for_each_event

SHARED = ("acceleration", "reactive")  # one weight for all machines
OWN = ("speed", "pull")  # one for each
FRAMES = np.array(
    [0, 1, 4]
)  # after the trip, since it may come later with other trees or frame rates
SHARPNESS = 50  # a gap that leads by 2% of the separation counts as nearly safe


def terms_at_trip(kb, path):
    """By frame, machine and term, with the angle first."""
    record = kbrun.read(path)
    trip = kb.run(record).ost_time or record.time[-1]
    frames = np.minimum(np.searchsorted(record.time, trip) + FRAMES, len(record.time) - 1)
    names = ["angle", *(f"by_{term}" for term in (*SHARED, *OWN))]
    table = np.array([one.values[frames] for one in kb.signals(record, names).channels.values()])
    return table.reshape(len(names), -1, len(frames)).T


def loss(weights, angles, terms, in_front):
    """How narrowly the true gap leads the widest other one, and the gradient of that."""
    forecast, rows = angles + terms @ weights, np.arange(len(angles))
    order = forecast.argsort(axis=1)
    gaps = np.diff(np.take_along_axis(forecast, order, axis=1))
    gaps[rows, (~in_front).sum(axis=1) - 1] = -np.inf
    rival = gaps.argmax(axis=1)

    def between(upper, lower):
        step = forecast[rows, upper] - forecast[rows, lower]
        return step[:, None], terms[rows, upper] - terms[rows, lower]

    true_gap, true_slope = between(
        np.where(in_front, forecast, np.inf).argmin(axis=1),
        np.where(in_front, -np.inf, forecast).argmax(axis=1),
    )
    rival_gap, rival_slope = between(order[rows, rival + 1], order[rows, rival])
    span, span_slope = between(order[:, -1], order[:, 0])
    lead = (true_gap - rival_gap) / span
    lead_slope = (true_slope - rival_slope - lead * span_slope) / span
    # The logarithm keeps the hopeless cases from ruling the fit.
    cost = 1 + 2 * np.logaddexp(0, -SHARPNESS * lead)
    steepness = -SHARPNESS * (1 - np.tanh(SHARPNESS * lead / 2)) / cost
    return np.log(cost).mean(), (steepness * lead_slope).mean(axis=0)


def main(folders):
    kb, slips = kbrun.load("ieee39"), {}
    machines = kb.base.elements["generator"]
    for folder in folders:
        with (folder / "labels.csv").open(encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row["label"] == "unstable"]
        slips |= {folder / row["file"]: row["separating"].split() for row in rows}
    table = np.concatenate(list(for_each_event(partial(terms_at_trip, kb), list(slips))))
    parting = np.repeat([np.isin(machines, names) for names in slips.values()], len(FRAMES), 0)
    angles, shared, own = np.split(table, [1, 1 + len(SHARED)], axis=2)
    by_machine = [own[..., [n]] * np.eye(len(machines)) for n in range(len(OWN))]
    ahead = angles[..., 0] + own[..., 0]
    is_ahead = np.mean(ahead, axis=1, where=parting) > np.mean(ahead, axis=1, where=~parting)
    usable = np.isfinite(table).all(axis=(1, 2))
    data = (angles[..., 0], np.dstack([shared, *by_machine]), parting == is_ahead[:, None])
    start = np.r_[1, 0, np.ones(len(machines)), np.zeros(len(machines))]
    weights = minimize(loss, start, tuple(one[usable] for one in data), jac=True).x
    for_each = weights[len(SHARED) :].reshape(len(OWN), -1).T
    tables = {"settings": zip(SHARED, weights, strict=False)}
    for name, row in zip(machines, for_each, strict=True):
        tables[f"elements.generator.{name}"] = zip(OWN, row, strict=True)
    for heading, pairs in tables.items():
        print(f"[{heading}]", *(f"{term}_weight = {value:.2f}" for term, value in pairs), sep="\n")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or sys.exit(__doc__))
