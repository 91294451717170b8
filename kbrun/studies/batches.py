"""One worker's job: draw a batch of cases, simulate them and record their events."""

from dataclasses import dataclass, field

import numpy as np
from threadpoolctl import threadpool_limits

from kbrun.studies.dynamics import Stack, Trajectory, stack_size
from kbrun.studies.grid import FailedRun, Grid, OperatingPoint
from kbrun.studies.grid_model import Model
from kbrun.studies.recording import event_table, frame_times, labels
from kbrun.studies.scenarios import Population, Scenario
from kbrun.studies.study import Study
from kbrun.studies.switching import stages
from kbrun.studies.truth import electrical_centre, judge

SPLIT = (0.4, 0.6)  # where a search cuts its bracket; an exact half would repeat clearing times


@dataclass(frozen=True)
class Batch:
    study: Study
    model: Model
    prefix: str  # of the file names
    critical: bool  # whether its cases are searches for the critical clearing time
    numbers: range

    def name(self, number: int) -> str:
        return f"{self.prefix}_{'c' if self.critical else ''}{number:05}"


@dataclass(frozen=True)
class Event:
    labels: dict[str, str]
    table: str


@dataclass
class Outcome:
    events: list[Event] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    unbracketed: int = 0  # searches that found no critical clearing time


@dataclass
class _Case:
    name: str
    random: np.random.Generator
    scenario: Scenario
    point: OperatingPoint
    bracket: list[float]  # clearing times: the longest stable, the shortest unstable
    events: list[Event] = field(default_factory=list)
    failure: FailedRun | None = None


def plan_batches(study: Study, model: Model, prefix: str) -> list[Batch]:
    """The batches follow from the study alone, so cores and clusters change no event."""
    size = stack_size(model, study.duration)
    return [
        Batch(study, model, prefix, critical, range(count)[first : first + size])
        for critical, count in ((False, study.events), (True, study.critical_cases))
        for first in range(0, count, size)
    ]


def run_batch(batch: Batch) -> Outcome:
    with threadpool_limits(1):  # the matrices are too small to share out
        population = Population(batch.study, Grid(batch.model))
        outcome = Outcome()
        cases = []
        for number in batch.numbers:
            try:
                cases.append(_draw_case(batch, population, number))
            except FailedRun as failure:
                outcome.failures.append(f"{batch.name(number)}: {failure}")
        if cases:
            _simulate(cases, population, batch.critical)
    for case in cases:
        if case.failure:
            outcome.failures.append(f"{case.name}: {_explained(case.failure, case.scenario)}")
        elif batch.critical and set(case.bracket) & set(batch.study.clearing):
            outcome.unbracketed += 1
        else:
            outcome.events += case.events
    outcome.failures.sort()
    return outcome


def _draw_case(batch: Batch, population: Population, number: int) -> _Case:
    random = np.random.default_rng([batch.study.seed, batch.critical, number])
    scenario = population.draw(random, faults_only=batch.critical)
    try:
        point = population.grid.power_flow(scenario.dispatch, scenario.demand, scenario.line_out)
    except FailedRun as failure:
        raise FailedRun(_explained(failure, scenario)) from None
    return _Case(batch.name(number), random, scenario, point, list(batch.study.clearing))


def _explained(failure: FailedRun, scenario: Scenario) -> str:
    line_out = f", {scenario.line_out} out" if scenario.line_out else ""
    return f"{failure} (loading {scenario.loading:.3f}{line_out})"


def _simulate(cases: list[_Case], population: Population, critical: bool) -> None:
    """Run each case once, or halve its bracket of clearing times and keep the last runs."""
    study, grid = population.study, population.grid
    inertias = [case.scenario.inertias for case in cases]
    stack = Stack(grid, [case.point for case in cases], inertias, study.governor_limit)
    runs, keep = (study.critical_runs, study.critical_keep) if critical else (1, 1)
    for turn in range(runs):
        for case in cases if critical else ():
            duration = np.interp(case.random.uniform(*SPLIT), (0, 1), case.bracket)
            case.scenario = case.scenario.cleared_after(float(duration))
        schedules = [stages(grid, case.point, case.scenario) for case in cases]
        for case, run in zip(cases, stack.run(schedules, frame_times(study)), strict=True):
            if isinstance(run, FailedRun):
                case.failure = run
            else:
                name = f"{case.name}_{turn + 1}" if critical else case.name
                _observe(case, run, population, name if turn >= runs - keep else None)


def _observe(case: _Case, run: Trajectory, population: Population, name: str | None) -> None:
    """Narrow the case's bracket by this run, and record the run if it has a name."""
    truth = judge(run, case.scenario.inertias * population.grid.ratings)
    unstable = truth.t_slip is not None
    case.bracket[unstable] = case.scenario.disturbances[0].duration
    if name:
        row = labels(case.scenario, truth, population) | {"file": f"{name}.csv"}
        row["family"] = case.name
        if unstable and population.study.record_buses:
            row["centre"] = " ".join(electrical_centre(run, population.grid))
        noise = case.random.spawn(1)[0]
        case.events.append(Event(row, event_table(run, population, noise)))
