"""Rule text in colour."""

from rich.text import Text

from kbrun.compiler.parse import tokens_of
from kbrun.kb.builtins import BUILTINS
from kbrun.kb.model import OUTPUTS
from kbrun.report.terminal import DECISION_STYLES, plain

_STYLES = {"QUANTITY": "cyan", "STRING": "yellow", "TRUE": "cyan", "FALSE": "cyan"}


def coloured(rule_text: str) -> Text:
    """Any part of a rule, read by the compiler's own lexer."""
    text = plain(rule_text)
    for token in tokens_of(text.plain):
        style = _STYLES.get(token.type)
        if token.type != "NAME":
            style = style or ("bold blue" if token.isalpha() else None)
        elif token in OUTPUTS:
            style = DECISION_STYLES[token]
        elif token in BUILTINS and text.plain.startswith("(", token.end_pos):
            style = "blue"
        if style:
            text.stylize(style, token.start_pos, token.end_pos)
    return text
