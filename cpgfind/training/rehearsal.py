"""Keeps a model from unlearning that DNA without CpG depletion is background.

A vertebrate's training data holds no such DNA, yet its assembly may hold a bacterial contig.
"""

import numpy as np

from cpgfind.alphabet import random_bases
from cpgfind.engine.kernels import Kernels
from cpgfind.model.model import Model
from cpgfind.training.corpus import ISLAND_INTEREST, PIECE_BASES, Piece, make_piece

GC_FRACTIONS = np.linspace(0.25, 0.72, 60)


def rehearsal_pieces(start: Model, rng: np.random.Generator) -> list[Piece]:
    """Random DNA labelled background; none if `start` has nothing of the kind to unlearn."""
    labels = np.zeros(PIECE_BASES, np.float32)
    pieces = [
        make_piece(random_bases(PIECE_BASES, gc, rng), start.kmer, labels) for gc in GC_FRACTIONS
    ]
    kernels = Kernels(start)
    if any(kernels.posterior(piece.symbols).mean() > 0.5 for piece in pieces):
        return []
    return [piece._replace(interest=ISLAND_INTEREST) for piece in pieces]
