"""From a file's bytes to UTF-8 with plain newlines: all at once, or in blocks of whole rows."""

import bz2
import codecs
import contextlib
import gzip
import io
import itertools
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from minrisk.core.errors import InputError, require
from minrisk.core.running.memory_guard import require_memory

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MOST_BYTES, _BYTES_AT_ONCE = 1 << 32, 1 << 24
_INSIDE_A_CELL = r"(?<=[^\n,;\t|])(?<![,;\t|] )"
_ROWS = re.compile(rf'(?:(?:[^"\n]++|{_INSIDE_A_CELL}"|(?:"[^"]*+")++(?!"))*+\n)*+')
_NOT_TEXT = (
    "It is not text that can be read. Name its encoding (encoding=, --encoding), or give it its "
    "usual ending, such as .xlsx, .parquet or .gz."
)


def _whole_text(data: bytes, encoding: str | None) -> bytes:
    if encoding is None and data.isascii() and b"\0" not in data and b"\r" not in data:
        return data  # three copies of it would take longer than reading its cells
    return b"".join(map(_in_utf_8, filter(None, _decoded([data], encoding or _encoding_of(data)))))


def _in_utf_8(text: str) -> bytes:
    return text.encode(errors="replace")


def read_blocks(path: Path, encoding: str | None, size: int | None) -> Iterator[bytes]:
    """Whole rows, about so many bytes at a time or all at once. The first tell the encoding."""
    chunks = _read_bytes(path, size or _MOST_BYTES)
    first = next(chunks)
    require(len(first) < _MOST_BYTES, "It holds over 4 GB of text. Save it as Parquet.")
    if size is None or len(first) < size:
        yield _whole_text(first, encoding)
        return
    cut = first.rfind(b"\n")  # an even length is whole characters in UTF-16 too
    encoding, rest = encoding or _encoding_of(first[: cut + cut % 2]), ""
    for text in _decoded(itertools.chain([first], chunks), encoding):
        text = rest + text
        # A quote that is never closed must not hold back the rest of the file.
        rows = _ROWS.match(text) if '"' in text and len(rest) < size else None
        end = rows.end() if rows else text.rfind("\n") + 1
        if end:
            yield _in_utf_8(text[:end])
        rest = text[end:]
    if rest:
        yield _in_utf_8(rest)


def _read_bytes(path: Path, size: int) -> Iterator[bytes]:
    """Unpacked, and at least so many at a time until the last, which may be empty."""
    is_standard_input = str(path) == "-"
    with contextlib.nullcontext(sys.stdin.buffer) if is_standard_input else path.open("rb") as file:
        stream = _OPENERS[path.suffix.lower()](file) if path.suffix.lower() in _OPENERS else file
        at_once = min(size, max(_BYTES_AT_ONCE, 0 if is_standard_input else path.stat().st_size))
        chunks, n_bytes = [], 0
        try:
            while chunk := stream.read(at_once):
                chunks.append(chunk)
                n_bytes += len(chunk)
                require_memory(4 * n_bytes, "Its text")
                if n_bytes >= size:
                    yield b"".join(chunks)
                    chunks, n_bytes = [], 0
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"It cannot be unpacked: {error}.") from None
        yield b"".join(chunks)


def _encoding_of(data: bytes) -> str:
    from bs4 import UnicodeDammit

    return (
        UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).original_encoding or "utf-8"
    )


def _decoded(chunks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """With plain newlines, and no byte-order mark."""
    try:
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(encoding)(), translate=True
        )
        for number, chunk in enumerate(itertools.chain(chunks, [b""])):
            text = decoder.decode(chunk, final=not chunk)
            require("\0" not in text, _NOT_TEXT)
            yield text if number else text.removeprefix("\ufeff")
    except LookupError, UnicodeError, TypeError:
        raise InputError(f"{_NOT_TEXT} It is not in {encoding}.") from None
