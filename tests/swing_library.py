"""A tiny grid for the tests of learning and scoring: one angle, which slips if it is fast."""

import numpy as np

RULES = """\
input angle: deg
input speed: deg/s
input fault: bool
setting limit = 250 deg
let ahead = angle + speed * 0.1 s
let velocity = speed
fact swing = abs(speed) > 1 deg/s
rule backstop (priority: 80) when angle > limit then OST
"""
MANIFEST = 'format = 1\n# Kept by hand.\n[sources]\noperator = ["operator.kbr"]\n'
CLEARING = 0.2


def write_kb(folder, rules=RULES):
    folder.mkdir()
    (folder / "kb.toml").write_text(MANIFEST)
    (folder / "operator.kbr").write_text(rules)
    return folder


def write_events(folder, speeds=(60, 80, 100, 120, 140, 160, 500, 600, 700, 800, 900, 1000)):
    """After a fault from 0.1 to 0.2 s the angle rises steadily, for a second."""
    folder.mkdir()
    time, labels = np.arange(120) / 100, ["file,label,t_fault,t_clear,t_180,t_slip"]
    for speed in speeds:
        fault, moving = (time >= 0.1) & (time < CLEARING), time >= 0.1
        rows = np.column_stack(
            [time, speed * np.maximum(time - CLEARING, 0), speed * moving, fault]
        )
        header = "time [s],angle [deg],speed [deg/s],fault"
        np.savetxt(folder / f"e{speed}.csv", rows, "%g", ",", header=header, comments="")
        slip = f"{CLEARING + 180 / speed},{CLEARING + 360 / speed}" if speed > 360 else ","
        labels.append(f"e{speed}.csv,{'unstable' if speed > 360 else 'stable'},0.1,0.2,{slip}")
    (folder / "labels.csv").write_text("\n".join(labels) + "\n")
    return folder
