"""Lay out rule text: indents, spaces, and one statement or step a line.

The author's own line breaks, comments and words stay.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from kbrun.compiler.build import Word
from kbrun.compiler.parse import ENDS_OF_VALUES, STARTS, parse, words_of
from kbrun.kb.diagnostics import InputError, SourceFile
from kbrun.kb.files import read_text, replacing

INDENT = "  "
_LINE_STARTS = STARTS | {"AT", "FROM", "RBRACE"}
_UNIT_AFTER_NUMBER = re.compile(r"([\d.]+(?:[eE][-+]?\d+)?)\s*(.*)")


def formatted(file: SourceFile) -> str:
    if problems := parse(file).problems:
        raise InputError.of(problems)
    text, end, blocks, previous = [], 0, 0, None
    for word, space in _spaced(list(words_of(file))):
        gap, starts = file.text[end : word.span.start], word.type in _LINE_STARTS
        if starts or "\n" in gap:
            inner = INDENT * (blocks + (not starts))
            blocks -= word == "}"
            text += [_between_lines(gap, inner, previous, word), INDENT * (blocks + (not starts))]
        else:
            text.append(" " * space)
        text.append(_spelled(word))
        blocks += word == "{"
        end, previous = word.span.end, word
    text.append(_between_lines(file.text[end:] + "\n", "", previous, None))
    return "".join(text)


def format_file(path: Path, write: bool) -> bool:
    """Whether the file was not yet laid out. It keeps Windows line ends, and becomes UTF-8."""
    text = read_text(path)
    tidy = formatted(SourceFile(str(path), text))
    if write and tidy != text:
        ending = "\r\n" if b"\r" in path.read_bytes() else "\n"
        with replacing(path.resolve()) as scratch:
            scratch.write_text(tidy, encoding="utf-8", newline=ending)
            shutil.copymode(path, scratch)
    return tidy != text


def _spelled(word: Word) -> str:
    match = _UNIT_AFTER_NUMBER.fullmatch(word) if word.type == "QUANTITY" else None
    if match is None:
        return str(word)
    return match[1] + " " * (match[2] not in ("", "°")) + match[2]


def _between_lines(gap: str, indent: str, before: Word | None, after: Word | None) -> str:
    """The end of one line of code, then the comments and single blank lines before the next."""
    lines, end = gap.split("\n")[:-1], ""
    if before is not None:
        rest = lines.pop(0).rstrip() if lines else ""
        comment = rest.lstrip()
        # Comments that the author lined up stay where they are.
        end = (" " * max(2, len(rest) - len(comment)) + comment if comment else "") + "\n"
    body = "".join(indent + line.strip() + "\n" if line.strip() else "\n" for line in lines)
    if before is None or before == "{":
        body = body.lstrip("\n")
    if after is None or after == "}":
        body = body.rstrip("\n") + "\n" * bool(body.strip())
    return re.sub(r"\n{3,}", "\n\n", end + body)


def _spaced(words: list[Word]) -> Iterator[tuple[Word, bool]]:
    """Each word, and whether a space parts it from the one before."""
    in_head = in_unit = False  # the head of a statement ends where its values begin
    space = after_sign = False
    for before, word in zip([*words[:1], *words], words, strict=False):
        if word in (",", ":", ")") or before == "(" or after_sign:
            space = False
        elif word == "(":
            space = in_head or before.type != "NAME"
        elif in_unit and {str(before), str(word)} & {"*", "/", "^"}:
            # `1 m / s` and `1 m/s` are different words.
            space = before.type == "QUANTITY" and not before.isdigit()
        elif before != "^":  # after it, the same as before it
            space = word != "^" or _has_unit(before)
        yield word, space
        after_sign = word == "-" and before.type not in ENDS_OF_VALUES
        in_head = word.type in STARTS or (in_head and word not in ("(", "=", "when", "{"))
        in_unit = in_head and (in_unit or word == ":") and word.type not in STARTS


def _has_unit(word: Word) -> bool:
    return word.type == "QUANTITY" and " " in _spelled(word).replace("°", " °")
