"""Rule text → statements. A broken statement is reported and skipped, so the rest is checked."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, UnexpectedToken
from lark.lark import PostLex

from kbrun.compiler.build import Builder, Word
from kbrun.kb.diagnostics import InputError, Problem, SourceFile, Span, did_you_mean
from kbrun.kb.model import Statement

MAX_SYNTAX_ERRORS = 20
MAX_NESTING = 64
MAX_WORD_LENGTH = 200
MAX_STATEMENT_WORDS = 100_000

STARTS = {"USE", "EACH", "INPUT", "SETTING", "LET", "FACT", "RULE", "TEST"}
ENDS_OF_VALUES = {"NAME", "QUANTITY", "STRING", "RPAR", "TRUE", "FALSE", "UNKNOWN"}
_TOKEN_WORDS = {"NAME": "a name", "QUANTITY": "a number", "STRING": "text in double quotes"}
_HABITS = {
    "&": "write 'and'",
    "|": "write 'or'",
    "!": "write 'not'",
    ";": "statements need no ';'",
    '"': 'close the text with a second " on the same line',
    "'": 'text goes in double quotes: "like this"',
    "“": 'use plain double quotes: "like this"',
    "=": "compare with '=='",
    "≤": "write '<='",
    "≥": "write '>='",
    "−": "write a plain '-'",
} | dict.fromkeys(("<", "<=", ">", ">="), "write a range as 'a < x and x < b'")


@dataclass
class Parsed:
    statements: list[Statement] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    broken_names: set[str] = field(default_factory=set)  # defined by a skipped statement


def quoted(text: str) -> str:
    """Any text as a string of the rule language."""
    return '"' + re.sub(r'(["\\])', r"\\\1", re.sub(r"[\r\n]", " ", text)) + '"'


class _KeepStrays(PostLex):
    """No rule takes a stray character, so Lark would drop its terminal and stop at the first."""

    always_accept = ("STRAY",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


@cache
def grammar() -> Lark:
    text = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer="basic", postlex=_KeepStrays(), transformer=Builder())


def tokens_of(text: str) -> Any:
    """`Lark.lex` would build its lexer anew on every call."""
    lexer: Any = grammar().parse_interactive(text).lexer_thread
    return lexer.lex(None)


def words_of(file: SourceFile) -> Iterator[Word]:
    depth = 0
    for token in tokens_of(file.text):
        word = Word(token.type, token.value)
        word.span = Span(file, token.start_pos, token.end_pos)
        depth = (
            0 if token.type in STARTS else depth + (token.type == "LPAR") - (token.type == "RPAR")
        )
        if depth > MAX_NESTING:
            raise InputError(f"brackets nest deeper than the limit of {MAX_NESTING}", word.span)
        if len(word) > MAX_WORD_LENGTH and token.type in ("NAME", "QUANTITY"):
            message = f"this word is longer than the limit of {MAX_WORD_LENGTH} characters"
            raise InputError(message, word.span)
        yield word


def statements_of(words: Iterable[Word]) -> Iterator[list[Word]]:
    """Split before each statement. `each line {` is one, and its `}` stays with the last."""
    statement: list[Word] = []
    for word in words:
        if statement and word.type in STARTS and _may_end(statement[-1], word):
            yield statement
            statement = []
        statement.append(word)
        if len(statement) > MAX_STATEMENT_WORDS:
            message = f"this statement is longer than the limit of {MAX_STATEMENT_WORDS:,} words"
            raise InputError(message, statement[0].span)
    if statement:
        yield statement


def _may_end(last: Word, keyword: Word) -> bool:
    """In `input test: deg`, the keyword is meant as a name."""
    finished = last.type in ENDS_OF_VALUES or last in ("{", "}", "%", "°")
    return finished or keyword.span.line > last.span.line


def parse(file: SourceFile) -> Parsed:
    parsed = Parsed()
    block: list[Word] = []  # the words `each line {`, while inside them
    for words in statements_of(words_of(file)):
        opens = words[0].type == "EACH"
        if opens and block:
            parsed.problems.append(_not_closed(block))
            block = []
        braces = bool(block) + sum((w.type == "LBRACE") - (w.type == "RBRACE") for w in words)
        stays_open = bool(opens or block) and braces > 0
        try:
            parsed.statements += _statement([*block, *words], stays_open)
        except InputError as error:
            parsed.problems += error.problems
            parsed.broken_names.update(str(word) for word in words if word.type == "NAME")
            lost = opens and [word.type for word in words[1:3]] != ["NAME", "LBRACE"]
            if lost or len(parsed.problems) >= MAX_SYNTAX_ERRORS:
                raise InputError.of(parsed.problems) from None  # more messages would mislead
        block = (block or words[:3]) if stays_open else []
    if block:
        parsed.problems.append(_not_closed(block))
    return parsed


def _not_closed(block: list[Word]) -> Problem:
    span = block[0].span.to(block[-1].span)
    return Problem("this block is not closed", span, "end it with '}'; blocks do not nest")


def _statement(words: list[Word], close_block: bool) -> list[Statement]:
    parser = grammar().parse_interactive("")
    fed = 0
    try:
        for word in words:
            parser.feed_token(word)
            fed += 1
        if close_block:
            parser.feed_token(Word("RBRACE", "}"))
        statements: list[Statement] = parser.feed_eof()  # type: ignore[no-untyped-call]
        return statements
    except UnexpectedToken as error:
        if fed < len(words):
            raise _unexpected(words[fed], error.expected) from None
        hint = f"expected {_wanted(error.expected)}"
        raise InputError("this statement is not finished", words[-1].span, hint) from None


def _spelled(accepted: set[str]) -> dict[str, str]:
    return {
        name: _TOKEN_WORDS.get(name) or f"'{grammar().get_terminal(name).pattern.value}'"
        for name in accepted - {"$END"}
    }


def _wanted(accepted: set[str]) -> str:
    spelled = _spelled(accepted)
    if {"NAME", "QUANTITY", "LPAR"} <= accepted:
        return "a value"
    if "OR" in accepted:  # after a value, the parser cannot yet tell which of these would fit
        return "an operator, 'then', ')' or the next statement"
    if "RULE" in accepted:
        return "a statement, such as 'input', 'let' or 'rule'"
    return " or ".join(sorted(spelled.values()))


def _unexpected(word: Word, accepted: set[str]) -> InputError:
    keywords = [text[1:-1] for text in _spelled(accepted).values() if text[1:-1].isalpha()]
    expected = f"expected {_wanted(accepted)}"
    if word.isalpha() and word.type != "NAME" and "NAME" in accepted:
        hint = f"{expected}; '{word}' is a keyword and cannot be a name"
    elif word in ("<", "<=", ">", ">=", "=") and "OR" not in accepted:
        hint = expected  # these are habits only after a value
    elif re.fullmatch(r"\d,\d", word.span.file.text[word.span.start - 1 : word.span.end + 1]):
        hint = "decimals take a point: 0.5"
    else:
        habit = _HABITS.get(word[0] if word.type == "STRAY" else word)
        hint = habit or did_you_mean(word, keywords) or expected
    visible = word[0].isprintable()
    found = f"'{word[:40]}'" if visible else f"invisible character U+{ord(word[0]):04X}"
    return InputError(f"unexpected {found}", word.span, hint)
