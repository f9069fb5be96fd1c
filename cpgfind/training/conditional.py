"""Gradient ascent on log p(labels | sequence).

That is the log path sum with the labels minus the log path sum without them, so its gradient is
the difference of the two sets of expected counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cpgfind.model.model import Model
from cpgfind.training.corpus import Piece
from cpgfind.training.counts import Counts, expected_counts
from cpgfind.training.rounds import Fit, Round, RoundSink
from cpgfind.training.symmetric import Parameters, SymmetricFamily

STEPS_PER_ROUND = 16
HALVINGS = 4


@dataclass(frozen=True)
class Tuning:
    """Adam's step sizes, and the strength of the pull towards the starting model's log weights."""

    word_rate: float = 0.003
    switch_rate: float = 0.16
    word_pulls: tuple[float, ...] = (3, 10, 100, 300, 300, 300, 300)
    """By word length, from 0: short words are well measured, and long ones easily overfitted."""
    switch_pull: float = 0.3
    batch_bases: int = 1_500_000
    small_gain: float = 0.005
    """A round that gains less than this share of the objective halves the step size."""

    def rate(self, key: str | int) -> float:
        return self.switch_rate if isinstance(key, str) else self.word_rate / (1 if key else 4)

    def pull(self, key: str | int) -> float:
        return self.switch_pull if isinstance(key, str) else self.word_pulls[key]


class _Adam:
    def __init__(self, origin: Parameters) -> None:
        self.mean, self.square, self.steps = dict(origin), dict(origin), 0

    def direction(self, gradient: Parameters) -> Parameters:
        self.steps += 1
        direction = {}
        for key, slope in gradient.items():
            self.mean[key] = 0.8 * self.mean[key] + 0.2 * slope
            self.square[key] = 0.98 * self.square[key] + 0.02 * slope**2
            spread = np.sqrt(self.square[key] / (1 - 0.98**self.steps))
            # The constant stills weights that the data hardly uses.
            direction[key] = self.mean[key] / (1 - 0.8**self.steps) / (spread + 0.1)
        return direction


def label_fit(model: Model, pieces: Sequence[Piece], threads: int | None) -> Counts:
    """log p(labels | sequence), and its derivative by the log of each weight."""
    free = expected_counts(model, pieces, threads, with_evidence=False)
    return expected_counts(model, pieces, threads).plus(free, -1)


def _batch(pieces: Sequence[Piece], bases: int, rng: np.random.Generator) -> list[Piece]:
    """A systematic sample by interest, weighted so that its sums are unbiased."""
    odds = np.array([piece.interest * piece.weight for piece in pieces])
    lengths = np.array([len(piece.codes) for piece in pieces])
    chances = np.minimum(odds * bases / (odds @ lengths), 1)
    order = rng.permutation(len(pieces))
    crossings = np.diff(np.floor(np.cumsum(chances[order]) + rng.random()), prepend=0)
    return [
        pieces[i]._replace(weight=pieces[i].weight / chances[i])
        for i in order[crossings > 0].tolist()
    ]


def fit_conditionally(
    family: SymmetricFamily,
    pieces: Sequence[Piece],
    limit: int,
    rng: np.random.Generator,
    threads: int | None,
    on_round: RoundSink,
    tuning: Tuning = Tuning(),
) -> Fit:
    """Converges when halving the step size has stopped helping; returns the best round's model."""
    parameters = family.origin()
    adam, halvings = _Adam(family.origin()), 0
    best_model, best = family.model(parameters), -np.inf
    yardstick = _batch(pieces, STEPS_PER_ROUND * tuning.batch_bases // 2, rng)
    for number in range(1, limit + 1):
        average = family.origin()  # over the round, which cancels much of the batches' noise
        for _ in range(STEPS_PER_ROUND):
            model = family.model(parameters)
            fit = label_fit(model, _batch(pieces, tuning.batch_bases, rng), threads)
            gradient = {
                key: slope - tuning.pull(key) * parameters[key]
                for key, slope in family.gradient(model, fit.uses).items()
            }
            for key, direction in adam.direction(gradient).items():
                parameters[key] = parameters[key] + tuning.rate(key) / 2**halvings * direction
                average[key] += parameters[key] / STEPS_PER_ROUND

        model = family.model(average)
        penalty = sum(tuning.pull(key) * (value**2).sum() / 2 for key, value in average.items())
        objective = label_fit(model, yardstick, threads).log_sum - float(penalty)
        on_round(Round("conditional", number, limit, objective))
        halvings += objective - best < tuning.small_gain * max(abs(objective), 1)
        if objective > best:
            best_model, best = model, objective
        if halvings == HALVINGS:
            return Fit(best_model, number, converged=True)
    return Fit(best_model, limit, converged=False)
