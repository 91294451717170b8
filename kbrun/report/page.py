"""One offline HTML page: a template from templates/, with its charts inside it.

A template extends "page.html", fills the blocks `title` and `content`, and may import the
macros `figure`, `table` and `facts` from "parts.html".
"""

import base64
import io
import re
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

from kbrun.kb.files import write_text
from kbrun.kb.model import NONE, OSB, OST, UNAVAILABLE

DECISION_COLOURS = {OST: "#c62828", OSB: "#b26a00", NONE: "#2e7d32", UNAVAILABLE: "#7b1fa2"}
PAGE_WIDTH = 10.0  # inches

_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a channel called "$x$" is a name, not a formula
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "kbrun",  # the same input gives the same page
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def chart(draw: Callable[[Figure], object], height: float = 3.5, width: float = PAGE_WIDTH) -> str:
    """What `draw` puts on an empty figure, as the `src` of an image. Sizes are in inches."""
    svg = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, height), layout="constrained")
        draw(figure)
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            if axis.get_scale() != "linear":  # its own tick labels are formulas
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(_legible(svg.getvalue()).encode())
    return f"data:image/svg+xml;base64,{encoded.decode()}"


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kbrun.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(
        version=version("kbrun"), colours=DECISION_COLOURS, **values
    )
    write_text(path, _legible(page))


def _legible(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
