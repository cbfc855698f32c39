"""A file as UTF-8 text, however it was compressed and encoded."""

from __future__ import annotations

import codecs
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from io import SEEK_END, TextIOWrapper
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import TraceError
from ..strings import matches
from ..text.progress import progress_bar
from .layout import FilePath

MAX_ROW_BYTES = 16 << 20
PROGRESS_FROM_BYTES = 500 << 20
_SAMPLE_BYTES = 1 << 18
_PART_BYTES, _CUT_WITHIN_BYTES = 8 << 20, 1 << 16
_LONGEST_CHARACTER = 4  # in bytes, so that the one at the end of a sample is whole
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_LINE_END = re.compile(r"\r\n?|\n")
_WHOLE_LINES = re.compile(rb"(?s).*[\r\n]")


class Source:
    def __init__(self, path: FilePath, encoding: str | None = None) -> None:
        self.path = Path(path).expanduser()
        self.name = str(path)
        self.notes: list[str] = []
        self._encoding = encoding
        with self.reading(), self.path.open("rb") as file:
            self.magic = file.read(4)
            file.seek(-len(self.magic[:1]), SEEK_END)
            self._ends_in_ctrl_z = file.read() == b"\x1a"  # as Windows' `copy a+b` leaves it
        self.compressed = self.magic.startswith(b"\x1f\x8b")

    def error(self, problem: str) -> TraceError:
        return TraceError(f"{self.name}: {problem}")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Put the file's name, and a remedy, on what the libraries raise."""
        try:
            yield
        except OSError as error:
            reason = error.strerror or f"{error}. It is damaged or incomplete: copy or export it again"
            raise self.error(f"cannot be read: {reason}") from error
        except (UnicodeError, pa.ArrowInvalid) as error:
            if isinstance(error, UnicodeError) or "UTF8" in str(error):
                problem = f"is not all {self.encoding} text. Name its code page, as in encoding='gbk'"
            else:
                problem = f"is damaged ({str(error)[:200]}). Export it again"
            raise self.error(problem) from error

    def _bytes(self) -> pa.NativeFile:
        if self._ends_in_ctrl_z and not self.compressed:
            file = pa.OSFile(str(self.path))
            return file.get_stream(0, file.size() - 1)
        return pa.input_stream(self.path, compression="gzip" if self.compressed else None)

    def _chunks(self) -> Iterator[bytes]:
        with self._bytes() as stream:
            yield from iter(lambda: stream.read(_SAMPLE_BYTES), b"")

    @cached_property
    def encoding(self) -> str:
        if self._encoding:
            return self._encoding
        import chardet

        # The first accent may come late, and the whole of a large file would take longer than parsing it.
        accented = list(islice(dropwhile(bytes.isascii, self._chunks()), 2))
        sample = b"".join(accented) or next(self._chunks(), b"")
        found = chardet.detect(
            sample, max_bytes=_SAMPLE_BYTES + _LONGEST_CHARACTER, include_encodings=_ENCODINGS
        )["encoding"]
        if found == "Windows-1252":
            self.notes.append(
                "is not Unicode and was read as Windows-1252; encoding= names another code page"
            )
        if found is None:
            raise self.error("is not text, a workbook or Parquet, or is damaged. Export it again")
        return found

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name.startswith(("utf-8", "ascii"))

    def open(self) -> pa.NativeFile:
        return (
            self._bytes()
            if self.is_utf8
            else pa.transcoding_input_stream(self._bytes(), self.encoding, "utf-8")
        )

    def blocks(self, size: int = MAX_ROW_BYTES // 4) -> Iterator[str]:
        with self.reading(), TextIOWrapper(self._bytes(), self.encoding, newline="") as text:
            yield text.read(size).removeprefix("\ufeff")
            yield from iter(lambda: text.read(size), "")

    @cached_property
    def head(self) -> list[str]:
        """The opening lines."""
        text = next(self.blocks(_SAMPLE_BYTES))
        lines = _LINE_END.split(text)
        return lines[:-1] if len(text) == _SAMPLE_BYTES and len(lines) > 1 else lines

    def parts(self, start: str, ending: bytes) -> Generator[pa.Buffer, None, None]:
        """The text in long pieces of whole lines, each followed by `ending`. The next opens like `start`, if
        such a line is near."""
        opens_row, rest = re.compile(f"(?>{_LINE_END.pattern})(?={start})".encode()), b""
        with self.open() as stream, self.progress() as bar:
            while len(rest) <= MAX_ROW_BYTES:
                part = pa.allocate_buffer(len(rest) + _PART_BYTES + len(ending))
                text = memoryview(part).cast("B")
                text[: len(rest)] = rest
                read = stream.readinto(text[len(rest) : -len(ending)])
                filled = len(rest) + read
                end = 0 if read else filled  # only an empty read shows that the file has ended
                if read == _PART_BYTES:
                    end = _cut(text[:filled], opens_row)
                rest = bytes(text[end:filled])
                if end:
                    text[end : end + len(ending)] = ending
                    yield part[: end + len(ending)]
                if not read:
                    return
                bar.update(read)
        raise self.error(TOO_LONG)

    def records(self, starts: Sequence[str], skip: int = 0) -> Generator[pa.Array, None, None]:
        """Batches of the text after `skip` lines, cut before each line that begins like all of `starts`."""
        line_end = ord("\n" if "\n" in next(self.blocks(_SAMPLE_BYTES)) else "\r")
        rest = b""
        with self.progress() as bar:
            for block in self.blocks():
                if skip:
                    block, skip = _LINE_END.split(block + "\n", skip)[-1][:-1], 0
                text = rest + block.encode()
                ends = np.flatnonzero(np.frombuffer(text, np.uint8) == line_end) + 1
                lines = _pieces(text, np.append(ends, len(text)))
                opening = [matches(lines, f"^(?:{start})") for start in starts]
                cuts = np.append(0, ends[np.logical_and.reduce(opening)])
                rest = text[cuts[-1] :]
                if len(rest) > MAX_ROW_BYTES:
                    raise self.error(TOO_LONG)
                yield _pieces(text, cuts)
                bar.update(len(block))
        yield pa.array([rest], pa.string())

    def line_of(self, text: str) -> str:
        """Where `text` begins, for a message. Only its first field is shown, as the rest may be private."""
        wanted = _LINE_END.split(text.strip(), 1)[0].strip()
        with self.reading(), TextIOWrapper(self._bytes(), self.encoding) as lines:
            found = next((n for n, line in enumerate(lines, 1) if line.strip() == wanted), 1)
        first = re.split("[,;|\t]|  ", wanted, maxsplit=1)[0]
        return f"line {found} ({first[:40]!r})"

    @property
    def large(self) -> bool:
        return self.path.stat().st_size * (10 if self.compressed else 1) >= PROGRESS_FROM_BYTES

    def progress(self) -> Any:
        """A bar that counts bytes of text, shown for large files only."""
        total = None if self.compressed or not self.is_utf8 else self.path.stat().st_size + _SAMPLE_BYTES * 4
        return progress_bar(f"Reading {self.path.name}", total, self.large, "B")


def _cut(text: memoryview, opens_row: re.Pattern[bytes]) -> int:
    found = opens_row.search(text, len(text) - _CUT_WITHIN_BYTES) or _WHOLE_LINES.match(text)
    return found.end() if found else 0


def _pieces(text: bytes, cuts: np.ndarray) -> pa.Array:
    """The text between each cut and the next, without copying it."""
    return pa.StringArray.from_buffers(len(cuts) - 1, pa.py_buffer(cuts.astype(np.int32)), pa.py_buffer(text))


TOO_LONG = f"has a row of over {MAX_ROW_BYTES >> 20} MB, the limit. Look for a quote that is never closed"
