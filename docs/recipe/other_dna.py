"""Training data that the human genome lacks: undepleted genomes, and simulated sequence."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from human import KMER, cut_pieces, read_genome

from cpgfind.alphabet import AMBIGUOUS, Codes, encode, unmasked
from cpgfind.training.corpus import UNKNOWN, Piece, make_piece

UNDEPLETED = ("ecoli", "yeast", "fly", "honeybee", "arabidopsis")
PIECES_PER_SPECIES = 200
EDGE_DOUBT = 60
REPEAT_UNITS = "C CCCTAA CCT CCA CCCT CCCA CAG CCCCT CCCAG CCCCAG GCC CG CCCCGG CCCG".split()  # noqa: SIM905


def halves(folder: Path, species: str) -> tuple[Codes, Codes]:
    """A genome's records, joined by gaps: the half for training and the half that is left out."""
    gap = np.full(100, AMBIGUOUS, np.uint8)
    records = read_genome([folder / f"{species}.fa.gz"]).values()
    codes = unmasked(np.concatenate([part for record in records for part in (record, gap)]))
    return codes[: len(codes) // 2], codes[len(codes) // 2 :]


def _background(codes: Codes) -> Piece:
    return make_piece(codes, KMER, np.zeros(len(codes), np.float32))


def undepleted_pieces(folder: Path, rng: np.random.Generator) -> list[Piece]:
    pieces = []
    for species in UNDEPLETED:
        codes, _ = halves(folder, species)
        found = cut_pieces(codes, np.zeros(len(codes), np.float32))
        pieces += [found[i] for i in rng.permutation(len(found))[:PIECES_PER_SPECIES]]
    return pieces


def random_dna(length: int, gc: float, rng: np.random.Generator) -> Codes:
    return rng.choice(4, length, p=np.array([1 - gc, gc, gc, 1 - gc]) / 2).astype(np.uint8)


def _mutated(codes: Codes, share: float, gc: float, rng: np.random.Generator) -> Codes:
    return np.where(rng.random(len(codes)) < share, random_dna(len(codes), gc, rng), codes)


def simulated_backgrounds(undepleted: list[Piece], rng: np.random.Generator) -> Iterator[Piece]:
    """The real genomes stop at 51% GC; these reach the extremes that microbes do."""
    for _ in range(150):
        yield _background(random_dna(10_000, rng.uniform(0.15, 0.75), rng))
        real = undepleted[rng.integers(len(undepleted))].codes
        yield _background(_mutated(real, rng.uniform(0.05, 0.4), float(rng.random() < 0.8), rng))
        yield _background(random_dna(rng.integers(300, 3000), rng.uniform(0.3, 0.51), rng))


def _embedded(middle: Codes, flanks: Codes, is_island: bool) -> Piece:
    left, right = np.array_split(flanks, 2)
    evidence = np.zeros(len(flanks) + len(middle), np.float32)
    if is_island:
        start, end = len(left), len(left) + len(middle)
        evidence[max(start - EDGE_DOUBT, 0) : end + EDGE_DOUBT] = UNKNOWN
        evidence[start + EDGE_DOUBT : end - EDGE_DOUBT] = 1
    return make_piece(np.concatenate([left, middle, right]), KMER, evidence)


def simulated_islands(rng: np.random.Generator) -> Iterator[Piece]:
    for _ in range(200):
        island = random_dna(rng.integers(700, 1500), rng.uniform(0.63, 0.7), rng)
        flanks = random_dna(rng.integers(2000, 8000), min(rng.uniform(0.25, 0.65), 0.5), rng)
        yield _embedded(island, flanks, is_island=True)


def simulated_repeats(human: list[Piece], rng: np.random.Generator) -> Iterator[Piece]:
    """A GC-rich tandem repeat is an island only if its unit holds a CpG."""
    plain = [piece.codes for piece in human if not piece.evidence.any()]
    for unit in REPEAT_UNITS * 10:
        repeat = _mutated(np.resize(encode(unit), rng.integers(400, 2000)), rng.random() / 20, 0.5, rng)
        flanks = plain[rng.integers(len(plain))][:3000]
        if rng.random() < 0.5:
            flanks = random_dna(3000, rng.uniform(0.3, 0.5), rng)
        yield _embedded(repeat, flanks, is_island="CG" in unit * 2)
