"""Read a file's bytes, and turn them into text."""

from pathlib import Path

import chardet

from bayesmod.errors import InputError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path.") from None


def decode(content: bytes) -> str:
    """Text whose lines end in a newline alone."""
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    text = content.decode(found["encoding"] or "utf-8", errors="replace")
    if found["encoding"] is None or "\0" in text:
        raise InputError("this is not a text file. Save it as plain text in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
