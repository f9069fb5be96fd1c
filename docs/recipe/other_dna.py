"""Training data that the human genome lacks: undepleted genomes, and simulated sequence."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from human import KMER, cut_pieces, read_genome

from cpgfind.alphabet import AMBIGUOUS, A, C, Codes, G, T, encode, random_bases, unmasked
from cpgfind.training.corpus import UNKNOWN, Piece, make_piece

UNDEPLETED = ("ecoli", "yeast", "fly", "honeybee", "arabidopsis")
PIECES_PER_SPECIES = 200
EDGE_DOUBT = 40
EMPHASIS = 4.0
"""The weight of the kinds of piece that the fit would otherwise trade away."""
REPEAT_UNITS = (
    *("C", "CCCTAA", "CCT", "CCA", "CAG", "CCCT", "CCCA", "CCCCT", "CCCAG", "GGCCT", "CCCCAG"),
    *("GGGCCCA", "CG", "CG", "CGG", "CCGG", "CCCG", "CCCCGG"),
)


def halves(folder: Path, species: str) -> tuple[Codes, Codes]:
    """A genome's records, joined by gaps: the half for training and the half that is left out."""
    gap = np.full(100, AMBIGUOUS, np.uint8)
    records = read_genome([folder / f"{species}.fa.gz"]).values()
    codes = unmasked(np.concatenate([part for record in records for part in (record, gap)]))
    return codes[: len(codes) // 2], codes[len(codes) // 2 :]


def _mutated(codes: Codes, share: float, gc: float, rng: np.random.Generator) -> Codes:
    return np.where(rng.random(len(codes)) < share, random_bases(len(codes), gc, rng), codes)


def _less_depleted(codes: Codes, share: float, rng: np.random.Generator) -> Codes:
    """Turns a share of the TpGs and CpAs back into the CpGs that they may once have been."""
    codes = unmasked(codes)
    for first, second in ((T, G), (C, A)):
        pairs = (codes[:-1] == first) & (codes[1:] == second)
        restored = np.flatnonzero(pairs & (rng.random(len(pairs)) < share))
        codes[restored], codes[restored + 1] = C, G
    return codes


def _with_longer_runs(codes: Codes, share: float, rng: np.random.Generator) -> Codes:
    """Stretches runs of A and of T, which human DNA and many AT-rich genomes have in common."""
    in_run = np.isin(codes, (A, T)) & (codes == np.roll(codes, 1))
    return np.repeat(codes, 1 + 3 * (in_run & (rng.random(len(codes)) < 2 * share)))[: len(codes)]


def _background(codes: Codes) -> Piece:
    return make_piece(codes, KMER, np.zeros(len(codes), np.float32))


def _embedded(middle: Codes, flanks: Codes, is_island: bool) -> Piece:
    left, right = np.array_split(flanks, 2)
    evidence = np.zeros(len(flanks) + len(middle), np.float32)
    if is_island:
        start, end, doubt = len(left), len(left) + len(middle), EDGE_DOUBT if len(flanks) else 0
        evidence[start - doubt : end + doubt] = UNKNOWN
        evidence[start + doubt : end - doubt] = 1
    return make_piece(np.concatenate([left, middle, right]), KMER, evidence)


def _undepleted(folder: Path, rng: np.random.Generator) -> Iterator[Piece]:
    for species in UNDEPLETED:
        codes, _ = halves(folder, species)
        found = cut_pieces(codes, np.zeros(len(codes), np.float32))
        yield from (found[i] for i in rng.permutation(len(found))[:PIECES_PER_SPECIES])


def _simulated_genomes(real: list[Piece], rng: np.random.Generator) -> Iterator[Piece]:
    """The real genomes stop at 51% GC; these reach the extremes that others do."""
    for _ in range(200):
        yield _background(random_bases(10_000, rng.uniform(0.15, 0.75), rng))
        codes, towards = real[rng.integers(len(real))].codes, float(rng.random() < 0.85)
        yield _background(_mutated(codes, rng.uniform(0.05, 0.55), towards, rng))
        yield _background(random_bases(10_000, 0.5, rng))
        for index in rng.integers(len(real), size=2):
            yield _background(_with_longer_runs(real[index].codes, rng.uniform(0, 0.15), rng))


def _gc(codes: Codes) -> float:
    return float(np.isin(unmasked(codes), (C, G)).mean())


def _simulated_fish(human: list[Piece], rng: np.random.Generator) -> Iterator[Piece]:
    """With half or more of the expected CpGs, vertebrate DNA should count as undepleted."""
    gc_rich = (codes for codes in human_flanks(human, rng, 10_000) if 0.4 < _gc(codes) < 0.5)
    for codes in islice(gc_rich, 600):
        yield _background(_less_depleted(codes, rng.uniform(0.1, 0.2), rng))


def simulated_tetrapods(human: list[Piece], rng: np.random.Generator) -> Iterator[Piece]:
    """DNA that should still count as depleted and keep its islands: a frog's, with up to two
    fifths of the expected CpGs, and a dog's, whose islands are richer in GC than ours."""
    for piece in human:
        if piece.evidence is None or piece.interest == 1:
            continue
        if _gc(piece.codes) < 0.45:
            for share in rng.uniform(0.02, 0.06, 3):
                yield make_piece(_less_depleted(piece.codes, share, rng), KMER, piece.evidence)
        richer = _mutated(piece.codes, rng.uniform(0.05, 0.3), 1, rng)
        yield make_piece(np.where(piece.evidence > 0, richer, piece.codes), KMER, piece.evidence)


def random_flanks(rng: np.random.Generator) -> Iterator[Codes]:
    while True:
        yield random_bases(rng.integers(1000, 8000), min(rng.uniform(0.15, 0.65), 0.5), rng)


def typed_flanks(rng: np.random.Generator) -> Iterator[Codes]:
    """AT-rich repeats, as in a test sequence that was typed by hand."""
    while True:
        yield np.resize(random_bases(rng.choice([1, 1, 2, 3, 4]), 0.05, rng), 2000)


def human_flanks(
    human: list[Piece], rng: np.random.Generator, length: int = 3000
) -> Iterator[Codes]:
    plain = [
        piece.codes for piece in human if piece.evidence is not None and not piece.evidence.any()
    ]
    while True:
        yield plain[rng.integers(len(plain))][:length]


def _simulated_islands(rng: np.random.Generator) -> Iterator[Piece]:
    for flanks in islice(random_flanks(rng), 400):
        island = random_bases(rng.integers(500, 1000), rng.uniform(0.62, 0.68), rng)
        yield _embedded(island, flanks, is_island=True)


def repeats(flanks: Iterator[Codes], rng: np.random.Generator) -> Iterator[Piece]:
    """A GC-rich tandem repeat is an island only if its unit holds a CpG."""
    for unit in REPEAT_UNITS * 8:
        is_island = "CG" in unit * 2
        repeat = np.resize(encode(unit), rng.integers(200, 600 if is_island else 2000))
        yield _embedded(_mutated(repeat, rng.random() / 20, 0.5, rng), next(flanks), is_island)


def _short_records(human: list[Piece], rng: np.random.Generator) -> Iterator[Piece]:
    """Promoters and bare islands, as people cut them out, with no genome around to judge by."""
    for piece in human:
        if piece.evidence is not None and len(island := np.flatnonzero(piece.evidence == 1)):
            middle, half = rng.choice(island), rng.choice([350, 500, 1000])
            part = slice(max(middle - half, 0), middle + half)
            yield make_piece(piece.codes[part], KMER, piece.evidence[part])
    for _ in range(300):
        island = random_bases(rng.integers(500, 1200), rng.uniform(0.63, 0.72), rng)
        yield _embedded(island, island[:0], is_island=True)
    for unit in ("CG", "CGG", "CCGG") * 10:
        island = np.resize(encode(unit), rng.integers(500, 10_000))
        yield _embedded(island, island[:0], is_island=True)


def _short_backgrounds(rng: np.random.Generator) -> Iterator[Piece]:
    for _ in range(3000):
        yield _background(
            random_bases(int(200 * 10 ** rng.random()), min(rng.uniform(0.3, 0.8), 0.5), rng)
        )


def pieces(species: Path, human: list[Piece], rng: np.random.Generator) -> list[Piece]:
    real = list(_undepleted(species, rng))
    stressed = [
        *real,
        *_simulated_fish(human, rng),
        *_simulated_islands(rng),
        *_short_backgrounds(rng),
    ]
    return [
        *(piece._replace(weight=EMPHASIS) for piece in stressed),
        *_simulated_genomes(real, rng),
        *repeats(random_flanks(rng), rng),
        *repeats(typed_flanks(rng), rng),
        *repeats(human_flanks(human, rng), rng),
        *_short_records(human, rng),
    ]
