"""The text of scikit-learn's `export_text` → a tree."""

import math
import re
from typing import NamedTuple

from kbrun.compiler.trees import Comparison, Condition, Known, Leaf, Split, Tree
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import STABLE, UNSTABLE
from kbrun.learn.importing import Reading
from kbrun.learn.rows import class_reader

DEFAULT_DECIMALS = 2
_LINE = re.compile(r"([| \t]*)\|-+ (.*)")
_SPLIT = re.compile(r"(.*\S) +(<=|>) {1,2}(-?\d+(?:\.\d+)?|inf)")
_LEAF = re.compile(r"(?:(weights: \[[^]]*]) +)?(?:class: )?(.+)")


class _Line(NamedTuple):
    where: str
    depth: int
    words: str


def read_export_text(text: str, reading: Reading) -> Tree:
    lines = [
        _Line(f"{reading.where}, line {number}", match[1].count("|"), match[2])
        for number, line in enumerate(text.split("\n"), 1)
        if (match := _LINE.fullmatch(" ".join(line.split())))
    ]
    if not lines:
        raise InputError("no line starts with '|--- ', as those of export_text do", reading.where)
    ends = {line: _class_of(line) for line in lines if not _SPLIT.fullmatch(line.words)}
    trips = class_reader((name for name, _ in ends.values()), reading.unstable, reading.where)

    # Read from the end, a split's subtrees are whole by the time that its first line is met.
    done: list[tuple[_Line, Tree]] = []
    for line in reversed(lines):
        if line in ends:
            name, weights = ends[line]
            done.append(
                (line._replace(words=""), Leaf(UNSTABLE if trips(name) else STABLE, weights))
            )
            continue
        below = _take(done, line._replace(depth=line.depth + 1, words=""), line)
        name, operator, threshold = _SPLIT.findall(line.words)[0]
        if operator == ">":
            done.append((line, below))
            continue
        other = _take(done, line._replace(words=f"{name} > {threshold}"), line)
        condition = _condition(name, float(threshold), reading)
        split = Split(condition, below, None if isinstance(condition, Known) else other)
        done.append((line._replace(words=""), split))
    tree = _take(done, lines[0]._replace(depth=0, words=""), lines[0])
    if done:
        raise InputError("a second tree starts here", done[-1][0].where)
    decimals = [
        len(found) for line in lines for found in re.findall(r"<= -?\d+\.(\d+)$", line.words)
    ]
    if 0 < max(decimals, default=0) <= DEFAULT_DECIMALS:
        reading.notes.append(
            f"export_text rounded the thresholds to {max(decimals)} decimals: "
            "export with decimals=8 to keep them"
        )
    return tree


def _take(done: list[tuple[_Line, Tree]], wanted: _Line, by: _Line) -> Tree:
    if not done or done[-1][0][1:] != wanted[1:]:
        raise InputError(f"a branch of '{by.words}' is missing", by.where, "copy the whole text")
    return done.pop()[1]


def _class_of(line: _Line) -> tuple[str, str]:
    if line.words.startswith("truncated branch"):
        raise InputError("the tree is cut off here", line.where, "export it with max_depth=1000")
    if line.words.startswith("value:"):
        raise InputError("this is a regression tree", line.where, "a classifier is needed")
    if not line.words.startswith(("class:", "weights:")):
        raise InputError(f"'{line.words[:60]}' is neither a split nor a leaf", line.where)
    weights, name = _LEAF.findall(line.words)[0]
    return name, weights


def _condition(name: str, threshold: float, reading: Reading) -> Condition:
    for column in sorted(reading.categorical, key=len, reverse=True):
        match = re.fullmatch(rf"(?:\w+__)?{re.escape(column)}[_=](.+)", name)
        if match and 0 <= threshold < 1:
            return Comparison(reading.feature(column, is_text=True), "!=", match[1])
    if threshold == math.inf:  # it parts the missing values from all others
        return Known(reading.feature(name))
    return Comparison(reading.feature(name), "<=", threshold)
