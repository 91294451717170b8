"""Random knowledge on gappy signals: the two engines agree, and so do `step` and `run`."""

from math import nan
from random import Random

import numpy as np
import pytest

from kbrun.records.record import Channel, Record

SEEDS = range(30)
LEVELS = (-1.0, 0.0, 0.5, 1.0, 2.0)  # few, so that signals often sit on a threshold
NUMBERS = (
    *("({n} + {n})", "({n} * {n})", "({n} / {n})", "abs({n})", "max({n}, {n})", "sqrt({n})"),
    *("choose({t}, {n}, {n})", "otherwise({n}, {n})", "previous({n})", "count({t}, reset: {t})"),
    *("sample({n}, during: {t})", "average({n}, over: 30 ms)", "peak({n}, reset: {t})"),
)
TRUTHS = (
    *("({t} and {t})", "({t} or {t})", "(not {t})", "known({n})", "rising({t})", "falling({t})"),
    *("timer({t}, pickup: 20 ms)", "timer({t}, pickup: 10 ms, dropout: 30 ms)", "previous({t})"),
    *("latch({t}, reset: {t})", "(since({t}) < 30 ms)", "sample({t}, during: {t})"),
)


class Author:
    """Writes rule text at random, over the numbers and truths defined so far."""

    def __init__(self, random, numbers, truths):
        self.random, self.numbers, self.truths = random, numbers, truths

    def fill(self, form, depth):
        while "{n}" in form:
            form = form.replace("{n}", self.number(depth - 1), 1)
        while "{t}" in form:
            form = form.replace("{t}", self.truth(depth - 1), 1)
        return form

    def number(self, depth):
        if depth <= 0 or self.random.random() < 0.3:
            return self.random.choice(self.numbers)
        return self.fill(self.random.choice(NUMBERS), depth)

    def truth(self, depth):
        if depth > 0 and self.random.random() < 0.6:
            return self.fill(self.random.choice(TRUTHS), depth)
        if self.random.random() < 0.3:
            return self.random.choice(self.truths)
        operator = self.random.choice(["<", "<=", ">", ">=", "==", "!="])
        return f"({self.number(depth)} {operator} {self.random.choice(LEVELS)})"

    def definitions(self, prefix):
        for name in (f"{prefix}{number}" for number in range(3)):
            yield f"let {name} = {self.number(2)}\nfact is_{name} = {self.truth(2)}"
            self.numbers, self.truths = [*self.numbers, name], [*self.truths, f"is_{name}"]

    def rules(self, prefix):
        for number in range(self.random.randint(1, 3)):
            outcome = self.random.choice(["OST", "OSB", "OSB", "veto OST", "veto OST and OSB"])
            priority = self.random.choice([5, 10, 50, 50, 80, 90])
            condition = f"{self.truth(2)} and {self.truth(1)}"
            yield f"rule {prefix}{number} (priority: {priority}) when {condition} then {outcome}"

    def leaves(self, path=()):
        if len(path) > 3 or (path and self.random.random() < 0.2):
            if self.random.random() < 0.9 or "not" not in path[0]:  # some trees have holes
                yield f"when {' and '.join(path)} then {self.random.choice(['stable', 'unstable'])}"
            return
        number, level, truth = self.number(0), self.random.choice(LEVELS), self.truth(1)
        sides = [f"{number} <= {level}", f"{number} > {level}"]
        for side in sides if self.random.random() < 0.7 else [truth, f"not {truth}"]:
            yield from self.leaves((*path, side))


def random_knowledge(knowledge, seed):
    random = Random(seed)
    own = Author(random, ["x", "y"], ["flag", '(mode == "1")'])
    inside = [f"input {name}: number (hold: {random.choice([0, 20])} ms)" for name in "xy"]
    inside += own.definitions("own")
    whole = Author(random, ["highest(x)", "mean(own2)", "A.y"], ["flag", "any(is_own1)"])
    outside = ["input flag: bool", "input mode: text", *whole.definitions("all")]
    inside += own.rules("each")
    outside += whole.rules("whole") if random.random() < 0.5 else []
    per_element = random.random() < 0.4
    for gate, form in (("fault", "{} and {}"), ("swing", "{} or {}"), ("healthy", "{} or {}")):
        author, lines = (own, inside) if per_element else (whole, outside)
        if random.random() < 0.5:
            lines.append(f"fact {gate} = {form.format(author.truth(1), author.truth(1))}")
    inside.append(f"fact separating = {own.truth(1)}")
    trees = {}
    for source in random.sample(["self", "idss"], random.choice([0, 1, 2, 2])):
        leaves = (own if per_element else whole).leaves()
        text = "\n".join(f"rule leaf_{number} {leaf}" for number, leaf in enumerate(leaves))
        trees[source] = f"each unit {{\n{text}\n}}" if per_element else text
    operator = "\n".join([*outside, "each unit {", *inside, "}"])
    return knowledge(operator, 'window = "30 ms"\nconfirmation = "10 ms"', **trees)


def gappy_record(seed, frames):
    random = Random(seed)

    def signal(levels):
        values = [random.choice(levels)]
        while len(values) < frames:
            values += [random.choice([*levels, *levels, nan])] * random.randint(1, 5)
        return Channel(np.array(values[:frames]))

    time = np.cumsum([random.choice([0.01] * 20 + [0.02, 0.4]) for _ in range(frames)])
    channels = {name: signal(LEVELS) for name in ("A.x", "A.y", "B.x", "B.y")}
    return Record("gappy", time, channels | {name: signal((0.0, 1.0)) for name in ("flag", "mode")})


@pytest.fixture(scope="module")
def bases(knowledge):
    return [random_knowledge(knowledge, seed) for seed in SEEDS]


def frames_of(record):
    for number, time in enumerate(record.time):
        yield float(time), {name: one.values[number] for name, one in record.channels.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_engines_agree_on_every_frame(bases, seed):
    fast, experta = bases[seed].start(), bases[seed].start("experta")
    for time, values in frames_of(gappy_record(seed, 25)):
        assert fast.step(time, values) == experta.step(time, values)
        ours, theirs = fast.scanner.moment(), experta.scanner.moment()
        assert (ours.votes, ours.verdicts) == (theirs.votes, theirs.verdicts)
    assert fast.result().as_dict(traces=True) == experta.result().as_dict(traces=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_skipped_work_changes_no_signal(bases, seed):
    """The evaluator behind the Experta engine steps every memory, and computes every signal."""
    kb, record = bases[seed], gappy_record(seed, 100)
    lazy, eager = (kb.program(kb.elements_in(record), engine) for engine in ("fast", "experta"))
    scans = [program.start(lambda *_: -1)[0] for program in (lazy, eager)]
    defined = [kb.base.names[name] for name in sorted(kb.base.needed)]
    nodes = [one.expression for one in defined if hasattr(one, "expression")]
    nodes += [rule.condition for rule in kb.base.rules]
    for time, values in frames_of(record):
        seen = []
        for program, scan in zip((lazy, eager), scans, strict=True):
            scan.send((time, [values[column.channel] for column in program.columns]))
            variables = program.variables_of(scan)
            seen.append([repr(program.probe(node, "B", variables)) for node in nodes])
        assert seen[0] == seen[1]


@pytest.mark.parametrize("seed", SEEDS)
def test_stepping_gives_what_a_replay_gives(bases, seed):
    record, session = gappy_record(seed, 100), bases[seed].start()
    for time, values in frames_of(record):
        session.step(time, values)
    assert session.result("gappy").as_dict(True) == bases[seed].run(record).as_dict(True)


def test_the_random_cases_reach_every_source_and_decision(bases):
    results = [kb.run(gappy_record(seed, 25)) for seed, kb in enumerate(bases)]
    reached = {(one.output, one.source) for result in results for one in result.outputs}
    assert reached == {(o, s) for o in ("OST", "OSB") for s in ("operator", "self", "idss")}
    assert {result.decision for result in results} >= {"OST", "OSB", "UNAVAILABLE"}
