"""From labelled pieces to the vertebrate model, in two stages.

The first fits four states to human DNA alone. The second freezes them and adds four for DNA
without CpG depletion. Fitted together, the two sets compromise and both do worse.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import other_dna
from human import KMER

from cpgfind.alphabet import Floats
from cpgfind.engine.kernels import Kernels, Track
from cpgfind.model.markov import stationary_shares
from cpgfind.model.model import Model, Weights
from cpgfind.model.starter import Composition, composition_weights, starter_model
from cpgfind.training.conditional import Tuning, fit_conditionally
from cpgfind.training.corpus import UNKNOWN, Piece, make_piece
from cpgfind.training.reestimate import fit_by_reestimation
from cpgfind.training.rounds import ignore_round
from cpgfind.training.symmetric import SymmetricFamily, tempered
from cpgfind.training.train import SMOOTHING

ISLAND_STATES = ("island", "plain_island")
BACKGROUND_STATES = (
    *("depleted_1", "depleted_2", "depleted_3"),
    *("undepleted", "undepleted_high_gc", "undepleted_highest_gc"),
)
HUMAN, ADDED = [0, 2, 3, 4], [1, 5, 6, 7]
ADDED_GC = (0.65, 0.42, 0.58, 0.68)
ADDED_FLOWS = [
    [1e-3, 1e-6, 0, 0],
    [1e-6, 0.3, 1e-9, 1e-11],
    [0, 1e-9, 0.03, 1e-6],
    [0, 1e-11, 1e-6, 0.03],
]
"""How often each added state follows another, to start with. A GC-rich kilobase in ordinary DNA
is then an island, and only a much longer stretch is taken for a GC-rich genome."""
BRIDGE, BRIDGE_FLOWS = 2, (0, 1e-10, 1e-15, 1e-15)
"""The one human state that leads to the added ones, too rarely for a long island to pass for a
microbe. The kernels are faster for this pattern of zeros (TWO_GROUPS in csrc/core.h)."""

POWER, ADDED_POWER = 0.2, 0.4
ROUNDS = 60
TUNING = Tuning(
    switch_rate=0.16, word_pulls=(3, 10, 100, 300, 300, 300), batch_bases=3_000_000, small_gain=0.0
)
ADDED_SWITCH_PULL = 3.0
REPEAT_WEIGHT = 0.03
ISLAND_ODDS, BASE_ODDS = 3.0, 1.0027
"""One step of favour: a path's weight grows by these for each island and each island base."""
FALSE_SHARE = 0.00145
"""Of the bases labelled background, this share ends up with a posterior above 0.5."""
SURE, RULED_OUT = 0.8, 0.02
OTHER_INTEREST = 8.0


def _flows(model: Model) -> Floats:
    transitions = model.weights.transitions
    return stationary_shares(transitions)[:, None] * transitions


def _reversible(flows: Floats, emissions: Floats) -> Weights:
    shares = flows.sum(axis=1)
    return Weights(shares / shares.sum(), flows / shares[:, None], emissions, np.ones(len(flows)))


def _posteriors(model: Model, pieces: list[Piece]) -> Iterator[Track]:
    return map(Kernels(model).posterior, (piece.symbols for piece in pieces))


def _favour_islands(model: Model, steps: float) -> Model:
    flows = _flows(model)
    shares = flows.sum(axis=1)
    flows[0, 1:] *= ISLAND_ODDS ** (steps / 2)
    flows[1:, 0] *= ISLAND_ODDS ** (steps / 2)
    # What scaling the transitions back to a sum of 1 takes from a state, its k-mers get.
    emissions = model.weights.emissions * flows.sum(axis=1) / shares
    emissions[:, 0] *= BASE_ODDS**steps
    return model.with_weights(_reversible(flows, emissions))


def _calibrated(model: Model, human: list[Piece]) -> Model:
    """Trades precision for recall, so that the default threshold finds nine core loci in ten."""
    is_background = np.concatenate([piece.evidence == 0 for piece in human])
    low, high = 0.0, 2.0
    for _ in range(7):
        favoured = _favour_islands(model, steps := (low + high) / 2)
        is_called = np.concatenate([track > 0.5 for track in _posteriors(favoured, human)])
        low, high = (low, steps) if is_called[is_background].mean() > FALSE_SHARE else (steps, high)
    return favoured


def _human_model(human: list[Piece], rng: np.random.Generator, threads: int | None) -> Model:
    start = starter_model(len(HUMAN), KMER)
    fit = fit_by_reestimation(start, human[::3], "baum-welch", SMOOTHING, 3, threads, ignore_round)
    repeats = [
        piece._replace(weight=REPEAT_WEIGHT, interest=1 / REPEAT_WEIGHT)
        for flanks in (other_dna.human_flanks(human, rng), other_dna.typed_flanks(rng))
        for piece in other_dna.repeats(flanks, rng)
    ]
    family = SymmetricFamily(tempered(fit.model, POWER))
    return fit_conditionally(
        family, human + repeats, ROUNDS, rng, threads, ignore_round, TUNING
    ).model


def _relabelled(model: Model, pieces: list[Piece]) -> list[Piece]:
    """Labels from the model's own posterior, so that the second stage leaves its calls alone."""
    relabelled = []
    for piece, posterior in zip(pieces, _posteriors(model, pieces), strict=True):
        evidence = np.select([posterior > SURE, posterior < RULED_OUT], [1, 0], UNKNOWN)
        relabelled.append(make_piece(piece.codes, KMER, evidence.astype(np.float32)))
    return relabelled


def _with_added_states(human: Model) -> Model:
    emissions = composition_weights(KMER, [Composition("", gc, 1) for gc in ADDED_GC])
    added = human.with_weights(human.weights._replace(emissions=emissions))
    flows, emissions = np.zeros((8, 8)), np.empty((4**KMER, 8))
    flows[BRIDGE, ADDED] = flows[ADDED, BRIDGE] = BRIDGE_FLOWS
    flows[np.ix_(HUMAN, HUMAN)], emissions[:, HUMAN] = _flows(human), human.weights.emissions
    flows[np.ix_(ADDED, ADDED)] = ADDED_FLOWS
    emissions[:, ADDED] = tempered(added, ADDED_POWER).weights.emissions
    return Model("vertebrate", ISLAND_STATES, BACKGROUND_STATES, _reversible(flows, emissions))


def fit_model(human: list[Piece], species: Path, threads: int | None) -> Model:
    first = _calibrated(_human_model(human, np.random.default_rng(0), threads), human)
    rng = np.random.default_rng(1)
    human = _relabelled(first, [*human, *other_dna.simulated_tetrapods(human, rng)])
    other = [
        piece._replace(interest=OTHER_INTEREST / piece.weight)
        for piece in other_dna.pieces(species, human, rng)
    ]
    family = SymmetricFamily(_with_added_states(first), frozen=HUMAN)
    tuning = replace(TUNING, switch_pull=ADDED_SWITCH_PULL, batch_bases=2_000_000)
    return fit_conditionally(
        family, human + other, ROUNDS, rng, threads, ignore_round, tuning
    ).model
