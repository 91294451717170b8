import base64
from xml.etree import ElementTree

from kbrun.report.page import chart


def texts_in(image):
    svg = ElementTree.fromstring(base64.b64decode(image.partition(",")[2]))
    return ["".join(node.itertext()) for node in svg.iter("{http://www.w3.org/2000/svg}text")]


def test_users_words_in_a_chart_stay_text():
    words = r"$\frac{$ <b>线路</b>"
    image = chart(lambda figure: figure.subplots().set_title(f"{words}\x1b"))
    assert f"{words}\ufffd" in texts_in(image)


def test_a_logarithmic_axis_has_plain_numbers():
    texts = texts_in(chart(lambda figure: figure.subplots().semilogx([1, 1000], [0, 1])))
    assert "100" in texts
    assert not any("$" in text for text in texts)
