"""A knowledge base's files as text, and how one folder's are swapped for another's."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

from kbrun.compiler.sources import SHIPPED
from kbrun.engine.knowledge import KnowledgeBase, load
from kbrun.kb.diagnostics import InputError
from kbrun.kb.files import read_text, write_text
from kbrun.kb.manifest import MANIFEST_NAME, Manifest, manifest_table

PREVIOUS, INCOMING = ".previous", ".incoming"
COMPANIONS = (".kbr", ".toml", ".md")  # maps and notes beside the rules

Files = dict[str, str]  # text, by its path inside the folder


def files_of(kb: KnowledgeBase) -> Files:
    """Its own files as they were loaded. It must have been loaded by its absolute path."""
    folder = kb.path if kb.path.is_dir() else kb.path.parent
    paths = {(SHIPPED / file.name).resolve(): file.text for file in kb.base.files}
    if kb.path.is_dir():
        beside = (one for one in sorted(folder.iterdir()) if one.suffix in COMPANIONS)
        paths |= {one: read_text(one) for one in beside if one.resolve() not in paths}
    links = {one.resolve(): one for one in folder.iterdir() if one.is_symlink()}
    paths = {links.get(path, path): text for path, text in paths.items()}
    return {
        path.relative_to(folder).as_posix(): text
        for path, text in paths.items()
        if path.is_relative_to(folder)
    }


def write_files(files: Files, folder: Path) -> None:
    """The manifest goes last: until then the folder is no knowledge base."""
    for name in sorted(files, key=lambda name: name == MANIFEST_NAME):
        write_text(folder / name, files[name])


@contextmanager
def scratch_beside(folder: Path | None) -> Iterator[Path]:
    """A folder from which `use "../x.kbr"` finds what it would from `folder`."""
    parent = folder.resolve().parent if folder else None
    try:
        if parent:
            parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".candidate-", dir=parent)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", str(folder)) from None
    with scratch as name:
        path = Path(name).resolve()
        try:
            yield path
        except InputError as error:  # the scratch folder is gone when the user reads this
            raise InputError.of(
                replace(one, where=one.where.replace(str(path), str(folder or path)))
                if isinstance(one.where, str)
                else one
                for one in error.problems
            ) from None


def swap(files: Files, folder: Path) -> Path:
    """Put `files` in the place of a knowledge base, and tell where the old one is kept.

    Wherever this is cut short, the folder holds either the old knowledge or the new. Several
    files cannot change in one step, so meanwhile the manifest points at a whole copy of them.
    """
    folder = folder.resolve()
    running = load(folder)
    old = files_of(running)
    overwritten = {name: read_text(folder / name) for name in files if (folder / name).is_file()}
    kept = folder / PREVIOUS / running.hash
    write_files(overwritten | old, kept)
    changed = {name: text for name, text in files.items() if overwritten.get(name) != text}
    in_use = {(SHIPPED / file.name).resolve() for file in running.base.files}
    retired = [folder / name for name in old.keys() - files.keys() if folder / name in in_use]
    if len(changed) > 1 or retired:
        incoming = f"{INCOMING}-{running.hash}"  # never the one that a swap cut short left in use
        write_files(files, folder / incoming)
        _check_loads(folder / incoming)
        write_text(folder / MANIFEST_NAME, _pointing_at(incoming, files))
        changed[MANIFEST_NAME] = files[MANIFEST_NAME]
    for path in retired:
        with suppress(OSError):  # nothing reads it any more
            path.unlink()
    write_files(changed, folder)
    for copy in folder.glob(f"{INCOMING}-*"):
        shutil.rmtree(copy, ignore_errors=True)
    return kept


def _check_loads(incoming: Path) -> None:
    try:
        load(incoming)
    except InputError as error:
        shutil.rmtree(incoming, ignore_errors=True)
        message = f"several files change, and they cannot change in one step: {error}"
        raise InputError(message, help="keep the files it uses inside its folder") from None


def _pointing_at(incoming: str, files: Files) -> str:
    def moved(name: str) -> str:
        return f"{incoming}/{name}" if Path(os.path.normpath(name)).as_posix() in files else name

    manifest = manifest_table(files[MANIFEST_NAME])
    sources = Manifest.model_validate(manifest).sources.model_dump(exclude_none=True)
    manifest["sources"] = {
        source: moved(names) if isinstance(names, str) else [*map(moved, names)]
        for source, names in sources.items()
    }
    return tomli_w.dumps(manifest)
