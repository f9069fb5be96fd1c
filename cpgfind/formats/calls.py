"""What cpgfind finds in a record. Coordinates are 0-based and half-open."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cpgfind.alphabet import Integers
from cpgfind.intervals import Span


class Island(NamedTuple):
    start: int
    end: int
    posterior: float
    """The mean, over its bases, of the probability of being in an island."""
    cpg_count: int
    c_count: int
    g_count: int
    masked_count: int

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def score(self) -> int:
        return round(1000 * self.posterior)

    @property
    def gc_fraction(self) -> float:
        return (self.c_count + self.g_count) / self.length

    @property
    def observed_expected(self) -> float:
        return self.cpg_count * self.length / (self.c_count * self.g_count)


class Annotation(NamedTuple):
    """The islands of one record, in order."""

    name: str
    length: int
    islands: list[Island]
    span: Span
    """The part that was asked for. An island that touches it is given whole."""
    neighbours: Sequence[Island] = ()
    """Islands outside the span whose shores or shelves reach into it."""


class Steps(NamedTuple):
    """A stretch of posterior: `percents[i]` holds from `edges[i]` to `edges[i + 1]`."""

    name: str
    edges: Integers
    percents: NDArray[np.uint8]
