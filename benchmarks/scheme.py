"""One scheme for every engine to run: two trees, 20 operator rules with timers, and swings."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from kbrun.compiler.trees import Feature, from_fitted, rule_text

FEATURES = [f"x{number}" for number in range(10)]
RATE, EVENT_FRAMES = 60, 240
WINDOW, CONFIRMATION = 0.1, 0.03

Frame = tuple[float, dict[str, Any]]


class Operator(NamedTuple):
    """`above > high and below < low`, held for `pickup` seconds."""

    above: str
    high: float
    below: str
    low: float
    pickup: float
    output: str
    veto: bool
    priority: int

    def text(self, name: str) -> str:
        condition = f"{self.above} > {self.high} and {self.below} < {self.low}"
        if self.pickup:
            condition = f"timer({condition}, pickup: {self.pickup} s)"
        outcome = f"{'veto ' * self.veto}{self.output}"
        return f"rule {name} (priority: {self.priority}) when {condition} then {outcome}\n"


def operator_rules(count: int = 20) -> list[Operator]:
    """Of every 20: 8 trip, 8 block and 4 veto, and 8 have a timer."""
    random, rules = np.random.default_rng(1), []
    for number in range(count):
        above, below = map(str, random.choice(FEATURES, 2, replace=False))
        high, low = random.uniform(1.0, 1.6, 2).round(3).tolist()
        output, veto = ("OST", "OSB")[number % 2], number % 20 >= 16
        pickup = 0.04 if number % 20 < 8 else 0.0
        priority = 80 if number % 5 == 0 else 50
        rules.append(Operator(above, high, below, -low, pickup, output, veto, priority))
    return rules


def fitted_tree(leaves: int, seed: int) -> Any:
    random = np.random.default_rng(seed)
    x = random.normal(size=(50_000, len(FEATURES)))
    margin = x[:, 0] + x[:, 1] * x[:, 2] + np.sin(2 * x[:, 3:]).mean(axis=1)
    unstable = margin + random.normal(0, 0.7, len(x)) > 1.2
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=seed).fit(x, unstable)
    assert tree.get_n_leaves() == leaves
    return tree


def write_knowledge(folder: Path, trees: list[Any], rules: list[Operator]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    inputs = "".join(f"input {name}: number\n" for name in FEATURES)
    inputs += "input fault: bool\ninput swing: bool\n"
    operators = "".join(rule.text(f"operator_{n}") for n, rule in enumerate(rules))
    (folder / "operator.kbr").write_text(inputs + operators)
    manifest = f'format = 1\nwindow = "{WINDOW} s"\nconfirmation = "{CONFIRMATION} s"\n'
    manifest += '[sources]\noperator = "operator.kbr"\n'
    for source, tree in zip(("self", "idss"), trees, strict=False):
        text = rule_text(from_fitted(tree, [Feature(name) for name in FEATURES]))
        (folder / f"{source}.kbr").write_text(text)
        manifest += f'{source} = "{source}.kbr"\n'
    (folder / "kb.toml").write_text(manifest)
    return folder


def swings(count: int) -> list[list[Frame]]:
    """Events that follow each other: rest, a fault of 0.1 s, a noisy swing, and rest."""
    random, events = np.random.default_rng(2), []
    own_time = np.arange(EVENT_FRAMES) / RATE
    moving = (own_time >= 0.2) & (own_time < 3.9)
    for number in range(count):
        size, hertz, phase = random.uniform([0.3, 0.3, 0], [2, 1.5, 7], (len(FEATURES), 3)).T
        waves = size * np.sin(2 * np.pi * hertz * own_time[:, None] + phase)
        x = waves * moving[:, None] + random.normal(0, 0.02, waves.shape)
        rows = x.astype(np.float32).tolist()  # so that scikit-learn's cast changes nothing
        events.append(
            [
                (
                    number * EVENT_FRAMES / RATE + t,
                    dict(zip(FEATURES, row, strict=True), fault=0.2 <= t < 0.3, swing=swing),
                )
                for t, swing, row in zip(own_time.tolist(), moving.tolist(), rows, strict=True)
            ]
        )
    return events
