"""The manual's rule examples and the tutorial's commands work as printed."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from kbrun.kb.builtins import BUILTINS

ROOT = Path(__file__).resolve().parents[2]


def blocks(page):
    """Each fenced block's language, the file that it is saved as, and its text."""
    return re.findall(r"(?ms)^```(\w*) ?(\S*)\n(.*?)^```", page.read_text(encoding="utf-8"))


EXAMPLES = [
    pytest.param(text, id=f"{page.name}-{number}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, (language, saved_as, text) in enumerate(blocks(page))
    if language == "kbr" and not saved_as  # the tutorial's files are run with its commands
]


@pytest.mark.parametrize("text", EXAMPLES)
def test_a_rule_example_compiles_and_passes_its_tests(cli, tmp_path, text):
    path = tmp_path / "example.kbr"
    path.write_text(text, encoding="utf-8")
    outcome = cli("test", path)
    assert outcome.status == 0, outcome


def test_the_tutorial_runs(cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples/line", tmp_path / "examples/line")
    monkeypatch.chdir(tmp_path)
    ran = []
    for language, saved_as, text in blocks(ROOT / "docs/tutorial.md"):
        if saved_as:
            Path(saved_as).write_text(text, encoding="utf-8")
        for step in text.split("$ kbrun ")[1:] if language == "console" else ():
            command, *shown = step.splitlines()
            outcome = cli(*shlex.split(command))
            ran.append(command.split()[0])
            assert outcome.status == (ran[-1] == "diff"), outcome
            assert [line for line in shown if line not in outcome.out] == [], outcome.out
    assert {"init", "run", "check", "test", "diff"} <= set(ran)


def test_the_reference_has_every_built_in():
    reference = (ROOT / "docs/language.md").read_text(encoding="utf-8")
    assert [name for name in BUILTINS if f"`{name}(" not in reference] == []
