"""UCSC's 2bit, through Biopython."""

import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from cpgfind.alphabet import Codes, encode
from cpgfind.errors import InputError
from cpgfind.formats.blocks import BLOCK_SIZE, Block, record_blocks

SIGNATURES = (b"\x1a\x41\x27\x43", b"\x43\x27\x41\x1a")


class TwoBit:
    def __init__(self, file: IO[bytes], source: str) -> None:
        from Bio.SeqIO.TwoBitIO import TwoBitIterator

        self.source = source
        head = file.read(16)
        if head[4:8].strip(b"\0"):
            problem = "2bit version 1 (faToTwoBit -long) is not supported; convert it to FASTA"
            raise InputError(source, problem)
        file.seek(0)
        with self._reporting_damage():
            self.sequences = TwoBitIterator(file).sequences
        if len(self.sequences) != int.from_bytes(
            head[8:12], "big" if head[0] == 0x1A else "little"
        ):
            raise InputError(source, "two records have the same name")

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, RuntimeError, OverflowError, MemoryError, OSError) as error:
            raise InputError(
                self.source, f"the 2bit file is truncated or damaged: {error}"
            ) from None

    def fetch(self, name: str, start: int, end: int) -> Iterator[Codes]:
        for first in range(start, end, BLOCK_SIZE):
            with self._reporting_damage():
                codes = encode(bytes(self.sequences[name][first : min(first + BLOCK_SIZE, end)]))
            yield codes

    def blocks(self) -> Iterator[Block]:
        for name, sequence in self.sequences.items():
            yield from record_blocks(name, self.fetch(name, 0, len(sequence)))


def read_twobit(stream: io.BufferedReader, source: str) -> Iterator[Block]:
    """The format needs seeks, which a pipe or a compressed file cannot do, so it is copied."""
    from tempfile import TemporaryFile

    with TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield from TwoBit(copy, source).blocks()
