"""Opens an input: a file, a pipe or standard input, compressed or not."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from cpgfind.errors import CpgfindError, InputError

PathLike = str | os.PathLike[str]
ByteCounter = Callable[[int], None]

STANDARD_STREAM = "-"
_BGZIP_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_MAX_LINE = 1 << 20


def source_name(path: PathLike) -> str:
    return "standard input" if path == STANDARD_STREAM else os.fspath(path)


def is_bgzip(head: bytes) -> bool:
    return head[:4] == _BGZIP_END[:4] and head[12:16] == _BGZIP_END[12:16]


class _Watched(io.RawIOBase):
    """Counts the bytes read and remembers the first and last. Every read is filled in full, so
    that a peek sees enough even from a slow pipe."""

    def __init__(self, descriptor: int, on_bytes: ByteCounter | None = None) -> None:
        self.descriptor, self.on_bytes = descriptor, on_bytes
        self.head = self.tail = b""
        self.has_ended = False  # a terminal says so only once

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # A buffered file would loop in C, where Ctrl-C can go unnoticed until a pipe has more.
        space, count = memoryview(buffer), 0
        while count < len(space) and not self.has_ended:
            more = os.readv(self.descriptor, [space[count:]])
            count, self.has_ended = count + more, more == 0
        read = space[:count]
        self.head = self.head or bytes(read[: len(_BGZIP_END)])
        self.tail = (self.tail + read[-len(_BGZIP_END) :])[-len(_BGZIP_END) :]
        if self.on_bytes:
            self.on_bytes(count)
        return count


class _Checked(io.RawIOBase):
    """Reports a failed read as the input's fault, whichever library it came from."""

    def __init__(self, stream: Any, raw: _Watched, name: str) -> None:
        self.stream, self.raw, self.source = stream, raw, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count: int = self.stream.readinto(buffer)
        except EOFError:
            raise InputError(self.source, "the compressed file is truncated") from None
        except (CpgfindError, MemoryError):
            raise
        except Exception as error:
            raise InputError(self.source, f"the file is damaged or unreadable: {error}") from None
        # Cut between two blocks, a bgzip file is still valid gzip.
        if not count and is_bgzip(self.raw.head) and self.raw.tail != _BGZIP_END:
            raise InputError(self.source, "the bgzip file is truncated: its end block is missing")
        return count


@contextmanager
def open_input(
    path: PathLike, on_bytes: ByteCounter | None = None, offset: int = 0
) -> Iterator[io.BufferedReader]:
    """The decompressed bytes, from `offset` in the file on. `on_bytes` counts the file's own."""
    from xopen import xopen

    name = source_name(path)
    with ExitStack() as stack:
        try:
            is_stdin = path == STANDARD_STREAM
            file = stack.enter_context(open(0 if is_stdin else path, "rb", closefd=not is_stdin))
            if offset:
                os.lseek(file.fileno(), offset, os.SEEK_SET)
            raw = _Watched(file.fileno(), on_bytes)
            plain = stack.enter_context(xopen(io.BufferedReader(raw), "rb", threads=0))
        except OSError as error:
            raise InputError(name, error.strerror or str(error)) from None
        yield io.BufferedReader(_Checked(plain, raw, name))


def as_text(raw: bytes) -> str:
    """Names survive the trip through text byte for byte, whatever their encoding."""
    return raw.decode("utf-8", "surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def text_lines(stream: io.BufferedReader, name: str) -> Iterator[tuple[int, str]]:
    """Numbered lines without their ends, for files of one short row a line."""
    text = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
    for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE), ""), 1):
        if "\0" in line:
            raise InputError(
                name, "this is binary or UTF-16; save it as plain text (UTF-8)", number
            )
        if len(line) == _MAX_LINE:
            raise InputError(name, f"the line is over {_MAX_LINE:,} characters long", number)
        yield number, line.rstrip("\n").lstrip("\ufeff")
