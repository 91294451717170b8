"""What `kbrun play` says in its header frame: the facts for which C37.118 has no field."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError


class Played(BaseModel):
    kbrun_play: Literal[1]  # the format
    event: str
    started: float  # tells one playing of the event from the next
    zero: Annotated[int, Field(gt=-(10**12), lt=10**12)]  # the second stamped on its time 0
    end: float  # the time of the last frame
    kinds: dict[str, str]  # element: "line"
    bases: dict[str, str]  # channel: what 1 pu is
    words: dict[str, list[str]]  # channel: the words that its numbers stand for


def played_in(header: bytes) -> Played | None:
    """None for any other device's header, which is free text."""
    try:
        return Played.model_validate_json(header)
    except ValidationError:
        return None
