"""A candidate: a copy of a knowledge base with one tree replaced. The original is never touched."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import tomli_w

from kbrun.compiler.layout import formatted
from kbrun.compiler.parse import STARTS, quoted, tokens_of
from kbrun.compiler.sources import SHIPPED, SUFFIX, locate
from kbrun.compiler.trees import Feature, Leaf, Tree, feature_for, features_of, rule_text
from kbrun.compiler.typecheck import split_name
from kbrun.engine.knowledge import KnowledgeBase, load
from kbrun.kb.diagnostics import InputError, SourceFile
from kbrun.kb.files import read_text, write_text
from kbrun.kb.manifest import FORMAT, MANIFEST_NAME, manifest_table
from kbrun.kb.model import STABLE, TREES, Input
from kbrun.kb.units import parse_unit
from kbrun.learn.combinations import is_sum
from kbrun.records.recording import known_unit
from kbrun.studies.folders import files_of, scratch_beside, swap, write_files

_DEFINITIONS = ("USE", "INPUT", "SETTING", "LET", "FACT")
_WRITTEN_BY_KBRUN = re.compile(r"#.* by `kbrun (learn|import)")  # how such a file begins


class Candidate:
    """Until a tree is given, `kb` holds one that never trips, and computes the features."""

    def __init__(self, parent: KnowledgeBase | None, source: str, scratch: Path) -> None:
        self.parent, self.source, self._scratch = parent, source, scratch
        self._files = files_of(parent) if parent else {}
        if parent is None or parent.path.is_file():
            self._files[MANIFEST_NAME] = _first_manifest(parent)
        self._tree_file = self._claim_tree_file()
        old = parent.base.rules_of(source) if parent else []
        self._preamble = list(_definitions(old[0].span.file.text)) if old else []
        self._inputs: dict[str, Feature] = {}
        self.text = rule_text(Leaf(STABLE), preamble=self._preamble)
        self.kb = self._staged()

    def feature(self, heading: str, unit: str = "") -> Feature:
        """The knowledge base's signal of this name or channel, or else a new input."""
        names = self.kb.base.names
        known = {name.casefold(): name for name, one in names.items() if not one.per}
        for name, one in names.items():
            for element in self.kb.base.elements.get(one.per, ()) if one.per else [None]:
                spelled = f"{element}.{name}" if element else name
                channel = one.channel_of(element) if isinstance(one, Input) else spelled
                known |= {channel.casefold(): spelled, spelled.casefold(): spelled}
        if unit != "text":
            unit = str(parse_unit(unit)) if known_unit(unit) else ""
        if found := heading if heading in known.values() else known.get(heading.casefold()):
            type_ = names[split_name(found, names)[1]].type
            return Feature(found, unit or str(type_.unit))
        if heading not in self._inputs:
            taken = [*names, *(one.name for one in self._inputs.values())]
            self._inputs[heading] = feature_for(heading, unit, taken)
        return self._inputs[heading]

    def plant(
        self,
        tree: Tree,
        remarks: Sequence[str],
        sums: dict[str, str] | None = None,
        summed: Sequence[Feature] = (),
    ) -> list[Feature]:
        """Give it its tree, check that all compiles, and tell the inputs that are new.

        `sums` are `let`s over the `summed` signals, by name. They replace the old tree's sums.
        """
        sums, base = sums or {}, self.kb.base
        read = [one for one in (*features_of(tree), *summed) if one.name not in sums]
        wanted = {one.name for one in read} & base.names.keys()
        wanted = (wanted | base.behind(wanted) | base.needed) - sums.keys()
        kept = [one for one in self._preamble if not is_sum(_name(one)) or _name(one) in wanted]
        kept += sums.values()
        new = [one for one in read if one in self._inputs.values()]
        uses = sorted({line for one in read if one not in new and (line := self._use(one))})
        declarations = [one.declaration() for one in new]
        self.text = rule_text(tree, remarks, dict.fromkeys([*uses, *kept, *declarations]))
        self.kb = self._staged()
        return new

    def plant_rules(
        self,
        remarks: Sequence[str],
        read: Feature,
        definitions: dict[str, str],
        rules: Sequence[str],
        beside: dict[str, str],
    ) -> None:
        """In place of a tree: rules on `read`, with their definitions and files, each by name."""
        kept = [one for one in self._preamble if _name(one) not in definitions]
        preamble = dict.fromkeys(filter(None, [self._use(read), *kept, *definitions.values()]))
        self.text = "\n".join([rule_text(None, remarks, preamble), *rules, ""])
        folder = PurePosixPath(self._tree_file).parent
        self._files |= {str(folder / name): text for name, text in beside.items()}
        self.kb = self._staged()

    def save(self, output: Path) -> None:
        """As a folder or, under a name that ends in .kbr, the tree's file alone."""
        if output.suffix.casefold() == SUFFIX:
            write_text(output, self.text)
        elif (output / MANIFEST_NAME).exists():
            swap(self._files, output)
        elif output.exists():
            write_files(self._files, output)
        else:  # whole or not at all, since half a folder would stand in the way of a new try
            write_files(self._files, self._scratch / ".whole")
            (self._scratch / ".whole").rename(output)

    def _staged(self) -> KnowledgeBase:
        self.text = self._files[self._tree_file] = formatted(SourceFile(self._tree_file, self.text))
        write_files(self._files, self._scratch)
        return load(self._scratch)

    def _claim_tree_file(self) -> str:
        manifest = manifest_table(self._files[MANIFEST_NAME])
        name = Path(manifest["sources"].get(self.source, "")).as_posix()
        if name not in self._files:
            name = self.source + SUFFIX
            while name in self._files:
                name = f"new_{name}"
            self._files[MANIFEST_NAME] = _with_source(self._files[MANIFEST_NAME], self.source, name)
        return name

    def _use(self, feature: Feature) -> str | None:
        base = self.kb.base
        file = base.names[split_name(feature.name, base.names)[1]].span.file
        if any(rule.span.file is file for source in TREES for rule in base.rules_of(source)):
            return None  # to use a tree's file would be to take its leaves
        name = file.name
        if Path(name).is_absolute():
            name = os.path.relpath(name, self._scratch / PurePosixPath(self._tree_file).parent)
        return f"use {quoted(Path(name).as_posix())}"


@contextmanager
def candidate(
    kb: str | Path | None, source: str, output: Path | None, replace: bool = False
) -> Iterator[Candidate]:
    """Refuses at once an `output` that could not be written later."""
    if source not in TREES:
        raise InputError(f"'{source}' is no tree", "--source", f"choose {' or '.join(TREES)}")
    parent = None if kb is None else load(locate(kb).resolve())
    if output:
        _check_output(output, parent, replace)
    with scratch_beside(output) as scratch:
        yield Candidate(parent, source, scratch)


def _check_output(output: Path, parent: KnowledgeBase | None, replace: bool) -> None:
    running = {(SHIPPED / file.name).resolve() for file in parent.base.files} if parent else set()
    if running & {output.resolve(), output.resolve() / MANIFEST_NAME}:
        hint = "write a candidate elsewhere; `kbrun promote` then checks it and puts it in place"
        raise InputError("this is the running knowledge", str(output), hint)
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return
    is_tree_file = output.is_file() and output.suffix.casefold() == SUFFIX
    if not is_tree_file and not (output / MANIFEST_NAME).is_file():
        raise InputError("this exists, and is no knowledge base", str(output), "name a new folder")
    if not replace:
        raise InputError("this exists already", str(output), "name a new one, or add --replace")
    if not is_tree_file:
        load(output)  # a swap keeps what it replaces
    elif not _WRITTEN_BY_KBRUN.match(read_text(output)):
        message = "this is no earlier candidate: it was neither learned nor imported"
        raise InputError(message, str(output), "name a new file")


def _first_manifest(lone_file: KnowledgeBase | None) -> str:
    if lone_file and lone_file.base.trees:
        hint = f"make it a folder whose {MANIFEST_NAME} lists the tree in a file of its own"
        raise InputError("this lone rule file holds a tree already", lone_file.name, hint)
    sources = {"operator": [lone_file.path.name]} if lone_file else {}
    return tomli_w.dumps({"format": FORMAT, "sources": sources})


def _with_source(text: str, source: str, name: str) -> str:
    """The manifest with one source set, and with its comments where its layout is the usual."""
    wanted = manifest_table(text)
    named_before = source in wanted["sources"]
    wanted["sources"][source] = name
    line = f"{source} = {quoted(name)}"
    pattern, put = (
        (rf"^{source}\s*=.*", line) if named_before else (r"^\[sources].*", rf"\g<0>\n{line}")
    )
    edited = re.sub(pattern, put, text, count=1, flags=re.MULTILINE)
    return edited if manifest_table(edited) == wanted else tomli_w.dumps(wanted)


def _name(definition: str) -> str:
    return re.split(r"\W+", definition)[1]


def _definitions(text: str) -> Iterator[str]:
    """What a tree's file says besides its rules and tests. Other files may lean on it."""
    statements: list[tuple[str, int, int]] = []
    depth = 0
    for token in tokens_of(text):
        if depth == 0 and token.type in STARTS:
            statements.append((token.type, token.start_pos or 0, 0))
        statements[-1] = (*statements[-1][:2], token.end_pos or 0)
        depth += (token == "{") - (token == "}")
    return (text[start:end] for kind, start, end in statements if kind in _DEFINITIONS)
