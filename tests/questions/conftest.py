import numpy as np
import pytest

LIMIT_RULES = """
each generator {
  input angle: deg
  input vt_failed: bool (default: false)
  setting limit = 120 deg
  let size = abs(angle)
  fact far = size > limit
  rule swing "Swinging" when size > 60 deg then OSB
  rule angle_limit "Past the limit" when timer(far, pickup: 60 ms) then OST
  rule bad_voltage "No trip on a failed VT" (priority: 70) when vt_failed then veto OST
}
"""
FEATURES = """
each generator {
  input angle: deg
  input short: bool (default: false)
  fact separating = angle == highest(angle)
}
let separation = highest(angle) - lowest(angle)
let lowest_angle = lowest(angle)
fact fault = any(short)
fact swing = separation > 30 deg
"""
TREE = """
use "features.kbr"
rule leaf_1 when separation <= {limit} deg then stable
rule leaf_2 when separation > {limit} deg and lowest_angle <= -50 deg then stable
rule leaf_3 when separation > {limit} deg and lowest_angle > -50 deg then unstable
"""


@pytest.fixture
def limit_kb(tmp_path):
    """Operator rules only: a block at 60 deg, and a trip after 60 ms past 120 deg."""
    path = tmp_path / "limit.kbr"
    path.write_text(LIMIT_RULES)
    return path


@pytest.fixture
def tree_kb(tmp_path):
    """The self-induced tree trips past 100 deg of separation, the replica past 150 deg."""
    folder = tmp_path / "trees"
    folder.mkdir()
    (folder / "features.kbr").write_text(FEATURES)
    (folder / "self.kbr").write_text(TREE.format(limit=100))
    (folder / "idss.kbr").write_text(TREE.format(limit=150))
    (folder / "kb.toml").write_text(
        'format = 1\nconfirmation = "30 ms"\n[sources]\nself = "self.kbr"\nidss = "idss.kbr"\n'
    )
    return folder


@pytest.fixture
def event(tmp_path):
    """`event({"G1.angle [deg]": [(0, 10), (1, 90)]})`: straight lines, at 100 frames a second."""

    def write(columns, name="event.csv", seconds=2):
        time = np.arange(seconds * 100 + 1) / 100
        table = [np.interp(time, *zip(*corners, strict=True)) for corners in columns.values()]
        header = ",".join(["time [s]", *columns])
        path = tmp_path / name
        np.savetxt(path, np.array([time, *table]).T, "%.10g", ",", header=header, comments="")
        return path

    return write


@pytest.fixture
def swing(event):
    """G1 stays at rest, while G3 swings out to `peak` at 1 s and back."""

    def write(peak, **others):
        columns = {"G1.angle [deg]": [(0, 0)], "G3.angle [deg]": [(0, 12), (1, peak), (2, 12)]}
        return event(columns | {f"G3.{name}": corners for name, corners in others.items()})

    return write
