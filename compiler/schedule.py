"""When each signal is computed: on every frame, or only where a tree or a question reaches it."""

from collections.abc import Container, Iterable

from kbrun.compiler.signals import SignalWriter, variables_in


class Schedule:
    """Memories must see every frame, and so must all that they or the `always` code read."""

    def __init__(self, writer: SignalWriter, always: Iterable[str]) -> None:
        self._lines = writer.lines
        self.each_frame: set[str] = set()
        self.each_frame.update(
            self.missing(" ".join([*writer.memory_of, *writer.carried, *always]))
        )
        self.on_demand = [one for one in self._lines if one not in self.each_frame]

    def frame_lines(self) -> list[str]:
        return [line for variable, line in self._lines.items() if variable in self.each_frame]

    def is_on_demand(self, code: str) -> bool:
        """Whether it reads a signal that is not computed on every frame."""
        return any(one in self._lines and one not in self.each_frame for one in variables_in(code))

    def missing(self, code: str, ready: Container[str] = ()) -> dict[str, str]:
        """The lines that must run before `code`, in order, by the variable that each sets."""
        found, waiting = set(), variables_in(code)
        while waiting:
            variable = waiting.pop()
            done = variable in self.each_frame or variable in ready or variable in found
            if not done and variable in self._lines:
                found.add(variable)
                waiting += variables_in(self._lines[variable])
        return {one: self._lines[one] for one in sorted(found, key=lambda one: int(one[1:]))}
