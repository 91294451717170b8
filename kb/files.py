"""Read users' text files and write ours, atomically."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from kbrun.kb.diagnostics import InputError, Problem, did_you_mean
from kbrun.kb.encoding import encoding_of

MAX_TEXT_BYTES = 8_000_000

Schema = TypeVar("Schema", bound=BaseModel)


def decode(data: bytes, where: str, encoding: str | None = None) -> str:
    encoding = encoding or encoding_of(data)
    if encoding is None:
        raise InputError("this is not a text file", where)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except (UnicodeDecodeError, LookupError) as error:
        raise InputError(f"cannot be read as text: {error}", where) from None


def read_text(path: Path, encoding: str | None = None, limit: int = MAX_TEXT_BYTES) -> str:
    """The file's text, with Unix line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", str(path)) from None
    if len(data) > limit:
        raise InputError(f"is larger than the limit of {limit / 1e6:g} MB", str(path))
    return decode(data, str(path), encoding).replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"is not valid TOML: {error}", str(path)) from None


def in_known_case(data: Any, schema: type[BaseModel]) -> Any:
    """A table whose keys are typed in any letter case, with those of `schema` in its own."""
    if not isinstance(data, dict):
        return data
    keys = {key.lower(): key for key in data if key.lower() in schema.model_fields.keys() - data}
    renamed = {typed: known for known, typed in keys.items()}
    return {renamed.get(key, key): value for key, value in data.items()}


def validated(schema: type[Schema], data: object, where: str) -> Schema:
    """`data` as a Pydantic model, or an error that lists every wrong key."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        described = schema.model_json_schema()
        tables = [described, *described.get("$defs", {}).values()]
        keys = [key for table in tables for key in table.get("properties", ())]
        problems = []
        for mistake in error.errors():
            key = ".".join(map(str, mistake["loc"]))
            if mistake["type"] == "extra_forbidden":
                hint = did_you_mean(str(mistake["loc"][-1]), keys)
                problems.append(Problem(f"unknown key '{key}'", where, hint))
            else:
                cause = mistake["msg"].removeprefix("Value error, ")
                problems.append(Problem(f"{key}: {cause}" if key else cause, where))
        raise InputError.of(problems) from None


def matching(name: str | Path) -> list[Path]:
    """The files that a pattern stands for: Windows shells leave that to the program."""
    path = Path(name)
    is_pattern = not set("*?[").isdisjoint(path.name) and "**" not in path.name
    found = sorted(path.parent.glob(path.name)) if is_pattern and not path.exists() else []
    return found or [path]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path that takes the place of `path` only once it is wholly written."""
    scratch = path.parent / f".{path.name}.{os.getpid()}.partial"
    try:
        if path.is_dir():
            raise InputError("cannot be written: this is a folder", str(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", str(path)) from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode())
