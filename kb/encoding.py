"""Which code page a user's file is in."""

import chardet


def encoding_of(data: bytes) -> str | None:
    """None where it is no text."""
    # Rows of numbers would drown the few letters that tell. UTF-16 has no such lines.
    telling = (line for line in data.splitlines(keepends=True) if not line.isascii())
    sample = data if data.isascii() or b"\0" in data else b"".join(telling)
    return chardet.detect(sample, exclude_encodings=("utf-7", "hz"))["encoding"]


def code_page_hint(refused: str) -> str:
    return "" if refused.isascii() else "if this is garbled, give the code page with --encoding"
