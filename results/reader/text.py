"""From a path to text, whatever encoding it was saved in."""

import gzip
import io
import os
import re
import tomllib
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import charset_normalizer

from markethall.results.errors import InputError

MAX_BYTES = 512 * 2**20
"""The largest file read, after unpacking. SWE-bench's whole test split is under a fifth of this."""

AnyPath = str | PathLike[str]

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be", "cp1252"]
_JUDGED_BYTES = 16
"""The whole file must decode, but only its start is judged for how natural it looks. Judged as a whole,
a short UTF-8 file that holds a sign such as € or √ is taken for Windows-1252."""
_SAMPLE = 512
_CHUNK = 2**20


def read_text(path: AnyPath, *, keep_newlines: bool = False, max_bytes: int = MAX_BYTES) -> str:
    """UTF-8, UTF-16, UTF-32 or Windows-1252, with or without a BOM. Line ends become LF unless kept."""
    text = decode(read_bytes(path, max_bytes), str(path))
    return text if keep_newlines else text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: AnyPath, *, max_bytes: int = MAX_BYTES) -> dict[str, Any]:
    """An error names the line but never repeats it: it might hold a key."""
    text = read_text(path, max_bytes=max_bytes)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}{_toml_hint(text, str(error))}") from None


def _toml_hint(text: str, problem: str) -> str:
    place = re.search(r"at line (\d+)", problem)
    line = text.split("\n")[int(place[1]) - 1] if place else text.rsplit("\n", 1)[-1]
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return '; replace the curly quotes with straight ones (")'
    if "\xa0" in line:
        return "; replace the non-breaking space with a plain one"
    if re.search(r"=\s*[$]?\d+(,\d|%)|=\s*[$]\d", line):
        return "; write numbers plainly, as in 1200 or 0.85"
    if re.search(r'"[A-Za-z]:\\', line):
        return "; put a Windows path in single quotes"
    if re.search(r"=\s*[A-Za-z]", line):
        return "; put text in quotes, and write true and false in lower case"
    return ""


def read_bytes(path: AnyPath, max_bytes: int = MAX_BYTES) -> bytes:
    """The file's content, unpacked if it is gzipped."""
    try:
        with Path(path).expanduser().open("rb") as file:
            if os.fstat(file.fileno()).st_size > max_bytes:
                raise _too_large(path, max_bytes)
            data = _at_most(file, max_bytes)
        if data.startswith(b"\x1f\x8b") and len(data) <= max_bytes:
            if _unpacks_past(data, max_bytes):
                raise _too_large(path, max_bytes)
            data = _at_most(gzip.GzipFile(fileobj=io.BytesIO(data)), max_bytes)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file; check the path") from None
    except IsADirectoryError:
        raise InputError(f"{path}: this is a folder; name a file") from None
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > max_bytes:
        raise _too_large(path, max_bytes)
    return data


def _too_large(path: AnyPath, max_bytes: int) -> InputError:
    return InputError(f"{path}: larger than the limit of {max_bytes:,} bytes; split it")


def _unpacks_past(packed: bytes, limit: int) -> bool:
    """Measure gzipped data without keeping it, so that too much of it is refused in little memory."""
    with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
        while file.tell() <= limit and file.read(_CHUNK):
            pass
        return file.tell() > limit


def _at_most(file: io.BufferedIOBase, limit: int) -> bytes:
    """Stops within one chunk past the limit."""
    chunks, size = [], 0
    while size <= limit and (chunk := file.read(_CHUNK)):
        chunks.append(chunk)
        size += len(chunk)
    return b"".join(chunks)


def decode(data: bytes, file: str) -> str:
    best = charset_normalizer.from_bytes(
        data,
        cp_isolation=ENCODINGS,
        threshold=1.0,
        steps=1,
        chunk_size=_JUDGED_BYTES,
        preemptive_behaviour=False,
    ).best()
    if best is None or "\0" in str(best)[:_SAMPLE]:
        raise InputError(f"{file}: this is not a text file in a known encoding; save it as UTF-8 text")
    return str(best).lstrip("\ufeff")
