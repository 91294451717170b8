"""Give a candidate a tree that a teacher has guided."""

import textwrap

from kbrun.compiler.trees import LINE_WIDTH
from kbrun.learn.cart import Method
from kbrun.learn.combinations import sum_name
from kbrun.learn.induction import Learned
from kbrun.learn.rows import Rows
from kbrun.learn.teacher import Taught, teach
from kbrun.studies.candidates import Candidate
from kbrun.studies.provenance import learning_remarks


def plant_taught(
    draft: Candidate,
    rows: Rows,
    method: Method,
    origin: str,
    level: float,
    sums: int,
    jobs: int | None = None,
) -> Learned:
    name = sum_name(draft.source)
    taught: Taught = teach(rows, method, level, sums, name, jobs)
    remark = (
        "The tree was fitted, by entropy, to trip only where a neural network puts the log odds "
        f"of a slip above {level:g}. A leaf that says stable may mean: not yet certain."
    )
    if taught.definitions:
        remark += f" {name} is above 0 about there. Each term adds 1 for so much of its signal."
    remarks = learning_remarks(taught.learned, origin, draft.parent)
    remarks.append(textwrap.fill(remark, LINE_WIDTH - 2))
    draft.plant(taught.learned.tree, remarks, taught.definitions, taught.read)
    return taught.learned
