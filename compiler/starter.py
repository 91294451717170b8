"""A knowledge base of one's own: a copy of a shipped one that needs nothing outside its folder."""

import posixpath
from collections.abc import Callable
from pathlib import Path

from kbrun.compiler.parse import parse, quoted
from kbrun.compiler.sources import SHIPPED, SUFFIX, compile_path, shipped_names, used_path
from kbrun.kb.diagnostics import InputError, SourceFile, did_you_mean
from kbrun.kb.files import write_text
from kbrun.kb.manifest import MANIFEST_NAME
from kbrun.kb.model import Definition, Literal, RuleBase, Use

MAP_NAME = "map.toml"

_GUIDE = """\
# Your own copy of the shipped knowledge base '{name}'. What to change:
#
# 1. In map.toml, name the channels of your records. Then: kbrun run RECORD --kb . --map map.toml
# 2. Change settings under [settings] below, or where the .kbr files define them.
# 3. Change or add rules in the .kbr files, each with a test. List a new file under [sources].
{for_trees}#
# After each change: kbrun check .   kbrun test .   kbrun diff {name} . EVENTS

"""
_FOR_TREES = """\
# 4. Give your own machines under [elements]. The trees hold only for the grid that they were
#    trained on: make events of yours (kbrun simulate), and train them again (kbrun learn).
"""
_LINE_MAP = """\
# Which channels of your records are which. `kbrun inspect RECORD` lists them.
# Add a table for each line terminal, under a name of your choice.
[line.North]
nominal = "220 kV"            # change: the line-to-line voltage
voltage = ["VA", "VB", "VC"]  # change: the channels' names, in phase order
current = ["IA", "IB", "IC"]
# reverse_current = true      # if the CT looks out of the line
"""
_MACHINE_MAP = """\
# Which columns of your records are which. `kbrun inspect RECORD` lists them.
# Change the columns' names. For values in kV and kA, give nominal and rating too.
"""
_MACHINE = """
[{kind}.{name}]
voltage = {{ magnitude = "{name}.v", angle = "{name}.v_angle" }}
current = {{ magnitude = "{name}.i", angle = "{name}.i_angle" }}
# nominal = "15.75 kV"
# rating = "235 MVA"
"""


def start_from(name: str, folder: Path) -> list[Path]:
    """Write the copy, and give its files."""
    if name.casefold() not in shipped_names():
        hint = did_you_mean(name, shipped_names()) or f"shipped: {', '.join(shipped_names())}"
        raise InputError(f"there is no shipped knowledge base '{name}'", "--from", hint)
    texts = {folder / place: text for place, text in _files(name.casefold()).items()}
    if taken := [path for path in texts if path.exists() or path.is_symlink()]:
        raise InputError("this exists already", str(taken[0]), "choose a new or empty folder")
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)


def _files(name: str) -> dict[str, str]:
    """The manifest comes last, so that a copy that was cut short is no knowledge base."""
    home = SHIPPED / name
    base = compile_path(home)
    manifest, *others = base.files

    def place(path: Path) -> str:
        real = path.resolve()
        return real.relative_to(home if real.is_relative_to(home) else SHIPPED).as_posix()

    files = {place(SHIPPED / file.name): _relinked(file, place) for file in others}
    guide = _GUIDE.format(name=name, for_trees=_FOR_TREES * bool(base.trees))
    return files | {MAP_NAME: _map(base), MANIFEST_NAME: guide + manifest.text + _offers(base)}


def _relinked(file: SourceFile, place: Callable[[Path], str]) -> str:
    """Point each `use` at the copy, since it would otherwise fall back on the shipped file."""
    text, path = file.text, SHIPPED / file.name
    for use in reversed(parse(file).statements if path.suffix == SUFFIX else []):
        if isinstance(use, Use):
            used = place(used_path(use.path, path.parent, use.span))
            link = posixpath.relpath(used, posixpath.dirname(place(path)) or ".")
            text = text[: use.span.start] + quoted(link) + text[use.span.end :]
    return text


def _offers(base: RuleBase) -> str:
    """Where the manifest sets nothing, the settings that it could, ready to uncomment."""
    if "[settings]" in base.files[0].text:
        return ""
    settings = [one for one in base.names.values() if isinstance(one, Definition)]
    lines = [
        f"# {one.name} = {quoted(one.expression.span.text)}\n"
        for one in sorted(settings, key=lambda one: (one.span.file.name, one.span.start))
        if one.keyword == "setting" and isinstance(one.expression, Literal)
    ]
    return "\n[settings]\n" + "".join(lines)


def _map(base: RuleBase) -> str:
    if not base.elements:
        return _LINE_MAP
    machines = ((kind, name) for kind, names in base.elements.items() for name in names)
    return _MACHINE_MAP + "".join(_MACHINE.format(kind=kind, name=name) for kind, name in machines)
