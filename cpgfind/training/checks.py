"""Whether there is something to learn from, and whether what was learnt describes islands."""

from collections.abc import Sequence

import numpy as np

from cpgfind.alphabet import AMBIGUOUS
from cpgfind.errors import TrainingError
from cpgfind.model.model import Model
from cpgfind.model.profile import StateProfile
from cpgfind.training.anchors import CORE_BASES
from cpgfind.training.corpus import UNKNOWN, Piece

MIN_BASES = 1000
MIN_EVIDENCE = 20
"""Positions in favour of each region."""
MIN_ANCHORED_EVIDENCE = 3 * CORE_BASES
MIN_ENRICHMENT = 1.5
"""Of CpG in islands over background."""
MAX_UNLABELLED_SHARE = 0.25


def check_data(pieces: Sequence[Piece], is_anchored: bool, needs_labels: bool) -> None:
    known = island = background = 0
    for piece in pieces:
        is_known = piece.codes & AMBIGUOUS == 0
        known += int(is_known.sum())
        if piece.evidence is not None:
            island += int((is_known & (piece.evidence > UNKNOWN)).sum())
            background += int((is_known & (piece.evidence < UNKNOWN)).sum())
    if not known or (needs_labels and known < MIN_BASES):
        raise TrainingError(f"nothing to learn from: only {known:,} known bases can be used")
    least = MIN_ANCHORED_EVIDENCE if is_anchored else MIN_EVIDENCE
    if needs_labels and min(island, background) < least:
        region = "island" if island < least else "background"
        if is_anchored:
            raise TrainingError(
                f"nothing to learn from: the sequence has too little clear {region}. Give more "
                "of it, or labels; a genome without CpG depletion has no islands to learn"
            )
        raise TrainingError(f"nothing to learn from: the labels mark almost no {region}")


def check_fit(model: Model, profiles: Sequence[StateProfile], is_anchored: bool) -> None:
    gc, cpg_ratio, _, shares = np.array(profiles).T
    cpgs, islands = shares * cpg_ratio * (gc / 2) ** 2, len(model.island_states)
    share = shares[:islands].sum()
    if is_anchored and share > MAX_UNLABELLED_SHARE:
        problem = f"it takes {share:.0%} of the sequence for island"
    elif not cpgs[:islands].sum() * (1 - share) > MIN_ENRICHMENT * cpgs[islands:].sum() * share:
        problem = "its islands are hardly richer in CpG than its background"
    else:
        return
    cause = "the genome may lack CpG depletion" if is_anchored else "check the labels"
    raise TrainingError(f"the fit does not describe CpG islands: {problem}; {cause}")
