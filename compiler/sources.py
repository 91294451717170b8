"""Find a knowledge base, and gather its rule files into one checked rule base."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import kbrun.rules
from kbrun.compiler.parse import Parsed, parse
from kbrun.compiler.resolve import resolve
from kbrun.compiler.settings import with_settings
from kbrun.compiler.trained import with_model
from kbrun.kb import model
from kbrun.kb.diagnostics import InputError, Problem, SourceFile, Span, did_you_mean
from kbrun.kb.files import read_text
from kbrun.kb.manifest import MANIFEST_NAME, Manifest, read_manifest
from kbrun.kb.model import Definition, Input, Rule, RuleBase, Use

SHIPPED = Path(kbrun.rules.__file__).resolve().parent
SUFFIX = ".kbr"
BUILT_IN = "(built in)"  # the file of the rule text that the compiler adds
MAX_FILES = 100
MAX_PATH_BYTES = 250
MAX_CHARACTERS = 8_000_000


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST_NAME}"))


def locate(kb: str | Path) -> Path:
    """The folder or lone rule file that `--kb` means. A bare shipped name is the shipped one."""
    path = Path(kb)
    if isinstance(kb, str) and kb.casefold() in shipped_names():
        return SHIPPED / kb.casefold()
    if path.name == MANIFEST_NAME:
        path = path.parent
    if path.is_file() or (path / MANIFEST_NAME).is_file():
        return path
    if path.is_dir():
        raise InputError(f"this folder has no {MANIFEST_NAME}", str(kb), "start one: kbrun init")
    hint = did_you_mean(str(kb), shipped_names()) or f"shipped: {', '.join(shipped_names())}"
    raise InputError(f"there is no knowledge base '{kb}'", help=hint)


@dataclass
class _Gathering:
    parsed: Parsed = field(default_factory=Parsed)
    files: dict[Path, SourceFile] = field(default_factory=dict)
    shared: set[SourceFile] = field(default_factory=set)

    def read(self, path: Path) -> SourceFile:
        real = path.resolve()
        if real in self.files:
            return self.files[real]
        shown = real.relative_to(SHIPPED).as_posix() if real.is_relative_to(SHIPPED) else str(path)
        file = self.files[real] = SourceFile(shown, read_text(path))
        size = sum(len(one.text) for one in self.files.values())
        if len(self.files) > MAX_FILES or size > MAX_CHARACTERS:
            limits = f"{MAX_FILES} files and {MAX_CHARACTERS / 1e6:g} MB"
            raise InputError(f"a knowledge base has at most {limits}", shown)
        return file

    def add(self, path: Path, source: str | None, users: tuple[Path, ...] = ()) -> None:
        """Take in a file and those it uses. With no source, each rule's outcome tells it."""
        real = path.resolve()
        if real in self.files:
            return
        parsed = parse(self.read(path))
        self.parsed.problems += parsed.problems
        self.parsed.broken_names |= parsed.broken_names
        for statement in parsed.statements:
            if isinstance(statement, Use):
                used = used_path(statement.path, path.parent, statement.span)
                if used.resolve() in (*users, real):
                    hint = "move what they share to a third file"
                    raise InputError("these files use each other", statement.span, hint)
                self.add(used, source, (*users, real))
                self.shared.add(self.files[used.resolve()])
            elif isinstance(statement, Rule):
                own = model.OPERATOR if statement.actions[0] in model.OUTPUTS else model.SELF
                self.parsed.statements.append(replace(statement, source=source or own))
            else:
                self.parsed.statements.append(with_model(statement, path.parent, self.read))

    def add_tree_supervision(self) -> None:
        """The replica's window and the trees' confirmation, as ordinary rule text."""
        statements = self.parsed.statements
        if not any(isinstance(one, Rule) and one.source in model.TREES for one in statements):
            return
        restarts = [
            one
            for one in statements
            if isinstance(one, Input | Definition) and one.name in (model.FAULT, model.DISTURBANCE)
        ]
        text = f"setting {model.WINDOW} = 100 ms\nsetting {model.CONFIRMATION}: s = 15 ms\n"
        if restarts:
            since = " or ".join(sorted(one.name for one in restarts))
            fact = f"fact {model.WINDOW_COMPLETE} = since({since}) >= {model.WINDOW}"
            per = next((one.per for one in restarts if one.per), None)
            text += f"each {per} {{ {fact} }}" if per else fact
        statements[:0] = parse(SourceFile(BUILT_IN, text)).statements

    def resolved(self, *others: SourceFile) -> RuleBase:
        self.add_tree_supervision()
        base = resolve(self.parsed, (*others, *self.files.values()))
        return replace(base, shared=frozenset(self.shared))


def used_path(name: str, folder: Path, where: Span | str) -> Path:
    """A file beside its user or, failing that, among the shipped rules."""
    relative = name.replace("\\", "/")
    usable = relative.isprintable() and len(relative.encode()) <= MAX_PATH_BYTES
    if not usable or not relative.casefold().endswith(SUFFIX):
        raise InputError(f"'{name}' is not a rule file", where, f"rule files end in {SUFFIX}")
    for path in (folder / relative, SHIPPED / relative):
        if path.is_file():
            return path
    nearby = [path.name for path in folder.glob(f"*{SUFFIX}")]
    nearby += [path.relative_to(SHIPPED).as_posix() for path in SHIPPED.glob(f"*/*{SUFFIX}")]
    raise InputError(f"there is no file '{name}'", where, did_you_mean(name, nearby))


def compile_path(path: Path) -> RuleBase:
    """The checked rules of a knowledge base's folder, or of a lone rule file."""
    gathering = _Gathering()
    if path.is_file():
        gathering.add(path, None)
        return gathering.resolved()
    manifest_path = path / MANIFEST_NAME
    manifest, where = read_manifest(manifest_path), str(manifest_path)
    sources = manifest.sources
    listed = [(name, model.OPERATOR) for name in sources.operator]
    listed += [(n, s) for n, s in ((sources.self, model.SELF), (sources.idss, model.IDSS)) if n]
    for name, source in listed:
        file = used_path(name, path, where)
        if source != model.OPERATOR and file.resolve() in gathering.files:
            raise InputError(f"'{name}' serves two sources", where, "give each its own file")
        gathering.add(file, source)
    base = gathering.resolved(SourceFile(where, read_text(manifest_path)))
    return _with_grid(base, manifest, where)


def _with_grid(base: RuleBase, manifest: Manifest, where: str) -> RuleBase:
    kinds = {one.per for one in (*base.names.values(), *base.rules) if one.per}
    if unknown := sorted(manifest.elements.keys() - kinds):
        raise InputError.of(
            Problem(f"no rule file has 'each {kind}'", where, did_you_mean(kind, kinds))
            for kind in unknown
        )
    settings = dict(manifest.settings)
    for name, value in (
        (model.WINDOW, manifest.window),
        (model.CONFIRMATION, manifest.confirmation),
    ):
        if value is not None and base.trees:
            settings[name] = value
    for elements in manifest.elements.values():
        for element, own in elements.items():
            settings |= {f"{element}.{name}": value for name, value in own.items()}
    elements_of = {kind: tuple(names) for kind, names in manifest.elements.items() if names}
    return with_settings(replace(base, elements=elements_of), settings, where)
