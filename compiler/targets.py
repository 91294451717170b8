"""What `kbrun test` and `kbrun check` are pointed at: rule files, knowledge bases, folders."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kbrun.compiler.sources import SUFFIX, compile_path, locate, shipped_names
from kbrun.kb.diagnostics import InputError
from kbrun.kb.files import matching, read_text
from kbrun.kb.manifest import MANIFEST_NAME
from kbrun.kb.model import RuleBase


class Target(NamedTuple):
    name: str
    base: RuleBase | InputError  # one that does not compile must not hide the others
    whole: bool = False  # a knowledge base, and no lone file


def rule_files(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.rglob("*") if path.suffix.casefold() == SUFFIX)
    if not files:
        raise InputError(f"this folder holds no {SUFFIX} files", str(folder))
    return files


def compile_each(names: Sequence[str]) -> Iterator[Target]:
    for name in names:
        if name.casefold() in shipped_names():
            yield _compiled(name)
            continue
        for path in matching(name):
            if path.is_dir() and not (path / MANIFEST_NAME).is_file():
                yield from _inside(path)
            else:
                yield _compiled(path)


def _compiled(name: str | Path) -> Target:
    try:
        path = locate(name)
        return Target(str(name), compile_path(path), path.is_dir())
    except InputError as error:
        return Target(str(name), error)


def _inside(folder: Path) -> Iterator[Target]:
    """The knowledge bases in a folder, then the rule files that none of them takes in."""
    homes = sorted(path.parent for path in folder.rglob(MANIFEST_NAME))
    taken: set[str] = set()
    for target in map(_compiled, homes):
        if isinstance(target.base, RuleBase):
            taken.update(file.text for file in target.base.files)
        yield target
    for path in rule_files(folder):
        if not any(map(path.is_relative_to, homes)) and read_text(path) not in taken:
            yield _compiled(path)
