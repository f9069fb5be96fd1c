"""From labelled pieces to the vertebrate model, in two stages.

The first fits four states to human DNA alone. The second freezes them and adds four for DNA
without CpG depletion. Fitted together, the two sets compromise and both do worse.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import other_dna
from human import KMER

from cpgfind.alphabet import Floats
from cpgfind.engine.kernels import Kernels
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
    [1e-3, 1e-6, 1e-13, 1e-13],
    [1e-6, 0.3, 1e-9, 1e-11],
    [1e-13, 1e-9, 0.03, 1e-6],
    [1e-13, 1e-11, 1e-6, 0.03],
]
"""How often each added state follows another, to start with. A GC-rich kilobase in ordinary DNA
is then an island, and only a much longer stretch is taken for a GC-rich genome."""
CROSS_FLOW = 1e-11

POWER, ADDED_POWER = 0.2, 0.4
ROUNDS = 60
TUNING = Tuning(switch_rate=0.16, word_pulls=(3, 10, 100, 300, 300, 300), small_gain=0.0)
ADDED_SWITCH_PULL = 3.0
REPEAT_WEIGHT = 0.03
ISLAND_ODDS, BASE_ODDS = 3.5, 1.002
"""Favours islands so that a threshold of 0.5 finds nine core loci in ten."""
SURE, RULED_OUT = 0.8, 0.02
OTHER_INTEREST = 8.0


def _flows(model: Model) -> Floats:
    transitions = model.weights.transitions
    return stationary_shares(transitions)[:, None] * transitions


def _reversible(flows: Floats, emissions: Floats) -> Weights:
    shares = flows.sum(axis=1)
    return Weights(shares / shares.sum(), flows / shares[:, None], emissions, np.ones(len(flows)))


def _favour_islands(model: Model) -> Model:
    """Multiplies the weight of a path by ISLAND_ODDS for each island on it, and by BASE_ODDS
    for each island base."""
    flows = _flows(model)
    shares = flows.sum(axis=1)
    flows[0, 1:] *= ISLAND_ODDS**0.5
    flows[1:, 0] *= ISLAND_ODDS**0.5
    # What scaling the transitions back to a sum of 1 takes from a state, its k-mers get.
    emissions = model.weights.emissions * flows.sum(axis=1) / shares
    emissions[:, 0] *= BASE_ODDS
    return model.with_weights(_reversible(flows, emissions))


def _human_model(human: list[Piece], rng: np.random.Generator, threads: int | None) -> Model:
    start = starter_model(len(HUMAN), KMER)
    fit = fit_by_reestimation(start, human[::3], "baum-welch", SMOOTHING, 3, threads, ignore_round)
    repeats = [
        piece._replace(weight=REPEAT_WEIGHT, interest=1 / REPEAT_WEIGHT)
        for flanks in (other_dna.human_flanks(human, rng), other_dna.typed_flanks(rng))
        for piece in other_dna.repeats(flanks, rng)
    ]
    family = SymmetricFamily(tempered(fit.model, POWER))
    fit = fit_conditionally(family, human + repeats, ROUNDS, rng, threads, ignore_round, TUNING)
    return _favour_islands(fit.model)


def _relabelled(model: Model, pieces: list[Piece]) -> list[Piece]:
    """Labels from the model's own posterior, so that the second stage leaves its calls alone."""
    kernels, relabelled = Kernels(model), []
    for piece in pieces:
        posterior = kernels.track(piece.symbols, kernels.whole, np.empty(len(piece.codes), "f4"))
        evidence = np.select([posterior > SURE, posterior < RULED_OUT], [1, 0], UNKNOWN)
        relabelled.append(make_piece(piece.codes, KMER, evidence.astype(np.float32)))
    return relabelled


def _with_added_states(human: Model) -> Model:
    emissions = composition_weights(KMER, [Composition("", gc, 1) for gc in ADDED_GC])
    added = human.with_weights(human.weights._replace(emissions=emissions))
    flows, emissions = np.full((8, 8), CROSS_FLOW), np.empty((4**KMER, 8))
    flows[np.ix_(HUMAN, HUMAN)], emissions[:, HUMAN] = _flows(human), human.weights.emissions
    flows[np.ix_(ADDED, ADDED)] = ADDED_FLOWS
    emissions[:, ADDED] = tempered(added, ADDED_POWER).weights.emissions
    return Model("vertebrate", ISLAND_STATES, BACKGROUND_STATES, _reversible(flows, emissions))


def fit_model(human: list[Piece], species: Path, threads: int | None) -> Model:
    first = _human_model(human, np.random.default_rng(0), threads)
    rng = np.random.default_rng(1)
    human = _relabelled(first, [*human, *other_dna.simulated_frog(human, rng)])
    other = [
        piece._replace(interest=OTHER_INTEREST) for piece in other_dna.pieces(species, human, rng)
    ]
    family = SymmetricFamily(_with_added_states(first), frozen=HUMAN)
    tuning = replace(TUNING, switch_pull=ADDED_SWITCH_PULL)
    return fit_conditionally(family, human + other, ROUNDS, rng, threads, ignore_round, tuning).model
