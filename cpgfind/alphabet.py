"""Bases as one-byte codes, and k-mers as numbers. The C sources use the same codes."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

BASES = "ACGT"
A, C, G, T = range(4)
AMBIGUOUS = 4
MASKED = 8
"""Added to the code of a lower-case letter."""
BREAK = 16 | AMBIGUOUS
"""Stands before each record where several share an array."""
INVALID = 255

AMBIGUOUS_LETTERS = "NRYSWKMBDHVX-."
MIN_GAP = 10
"""This many ambiguous bases in a row are a gap: the sequence on each side stands alone."""


def _code_table() -> bytes:
    table = bytearray([INVALID]) * 256
    codes = {"A": A, "C": C, "G": G, "T": T, "U": T} | dict.fromkeys(AMBIGUOUS_LETTERS, AMBIGUOUS)
    for letter, code in codes.items():
        table[ord(letter.lower())] = code | MASKED
        table[ord(letter)] = code
    return bytes(table)


CODE_OF_BYTE = _code_table()


def encode(letters: str | bytes) -> Codes:
    """Raises ValueError at the first character that is not a base."""
    text = letters.encode() if isinstance(letters, str) else letters
    codes = text.translate(CODE_OF_BYTE)
    if (position := codes.find(INVALID)) >= 0:
        raise ValueError(f"{chr(text[position])!r} at base {position + 1} is not a DNA letter")
    return np.frombuffer(codes, np.uint8)


def unmasked(codes: Codes) -> Codes:
    return codes & np.uint8(AMBIGUOUS | T)


def cpg_starts(codes: Codes) -> NDArray[np.bool_]:
    """For each base, whether it is the C of a CpG."""
    bases = unmasked(codes)
    starts = np.zeros(len(bases), np.bool_)
    starts[:-1] = (bases[:-1] == C) & (bases[1:] == G)
    return starts


def random_bases(length: int, gc: float, rng: "np.random.Generator") -> Codes:
    return rng.choice(4, length, p=np.array([1 - gc, gc, gc, 1 - gc]) / 2).astype(np.uint8)


def kmers(length: int) -> list[str]:
    """Every k-mer, in the order of its number."""
    return ["".join(letters) for letters in product(BASES, repeat=length)]


def kmer_bases(length: int) -> Integers:
    """The base codes of every k-mer; shape (4**length, length)."""
    return np.arange(4**length)[:, None] >> 2 * np.arange(length)[::-1] & 3


def reverse_complements(length: int) -> Integers:
    """For each k-mer's number, the number of its reverse complement."""
    numbers: Integers = (T - kmer_bases(length)) @ 4 ** np.arange(length)
    return numbers
