"""`kb.toml`: what a knowledge base's folder holds, and the grid it is for."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator

from kbrun.kb.diagnostics import InputError
from kbrun.kb.files import in_known_case, read_toml, validated

FORMAT = 1
MANIFEST_NAME = "kb.toml"

Settings = dict[str, bool | float | str]


class Sources(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    operator: list[str] = []
    self: str | None = None
    idss: str | None = None

    @field_validator("operator", mode="before")
    @classmethod
    def _one_or_several(cls, files: object) -> object:
        return [files] if isinstance(files, str) else files


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: int
    description: str = ""
    window: str | None = None
    confirmation: str | None = None
    sources: Sources
    settings: Settings = {}
    elements: dict[str, dict[str, Settings]] = {}  # kind, then name


def _in_known_case(typed: dict[str, Any]) -> dict[str, Any]:
    """The manifest's table, whatever letter case its keys were typed in."""
    data: dict[str, Any] = in_known_case(typed, Manifest)
    if "sources" in data:
        data["sources"] = in_known_case(data["sources"], Sources)
    return data


def manifest_table(text: str) -> dict[str, Any]:
    """For changing a manifest that has been loaded, and so is valid."""
    return _in_known_case(tomllib.loads(text))


def read_manifest(path: Path) -> Manifest:
    data = _in_known_case(read_toml(path))
    if data.get("format", FORMAT) != FORMAT:
        raise InputError(
            f"is in format {data['format']!r}, and this kbrun reads format {FORMAT}",
            str(path),
            "a higher number needs a newer kbrun",
        )
    return validated(Manifest, data, str(path))
