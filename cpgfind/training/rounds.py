"""What a training stage reports."""

from collections.abc import Callable
from typing import NamedTuple

from cpgfind.model.model import Model


class Round(NamedTuple):
    stage: str
    number: int
    limit: int
    objective: float
    """In nats: the log-likelihood, or the penalised log-probability of the labels."""


class Fit(NamedTuple):
    model: Model
    rounds: int
    converged: bool
    """False if the stage ran out of rounds."""


RoundSink = Callable[[Round], None]


def ignore_round(_: Round) -> None:
    pass
