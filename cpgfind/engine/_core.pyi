"""The compiled kernels. The caller allocates every array; csrc/core.h gives the layouts."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cpgfind.alphabet import Codes, Floats, Integers

BLANK: int
GAP: int
LAST: int
MARGIN: int
LANE_GRAIN: int
TALLY_COLUMNS: int
TWO_GROUPS: int

_Symbols: TypeAlias = NDArray[np.uint16]
_Track: TypeAlias = NDArray[np.float32]

# Backend, table, number of island states, maximise, two groups, symbols, before, after, evidence.
Problem: TypeAlias = tuple[
    str, NDArray[Any], int, bool, bool, _Symbols, Floats, Floats, _Track | None
]

def backends() -> tuple[str, ...]:
    """The builds that this processor can run, fastest first."""

def workspace_size(backend: str, length: int, width: int, islands: int, /) -> int:
    """The bytes that `track` and `counts` need."""

def symbols(backend: str, codes: Codes, kmer: int, min_gap: int, out: _Symbols, /) -> None:
    """A symbol for each code but the MARGIN on either side."""

def crossings(backend: str, track: _Track, threshold: float, out: Integers, /) -> int:
    """Writes the start and end of each run above the threshold, and returns their count."""

def tally(
    backend: str,
    codes: Codes,
    symbols: _Symbols,
    posterior: _Track,
    spans: Integers,
    out: Floats,
    /,
) -> None:
    """For each span: summed posterior; counts of C, G, CpG (by its G), masked and gap; and
    whether its first base is the G of a CpG."""

def track(problem: Problem, on_lanes: bool, workspace: Codes, out: _Track, /) -> bool:
    """Per symbol, the island posterior, or with `maximise` 1 where the best path is in an island.

    False means that no path fits or, on lanes, that the serial kernel must decide.
    """

def counts(problem: Problem, workspace: Codes, out: Floats, /) -> float:
    """Adds each weight's expected count to `out`, laid out as the table. Returns the path sum's
    natural log. The symbols must be whole chains, and `before` the start weights."""

def path_sums(problem: Problem, spans: Integers, out: Floats, /) -> None:
    """For each span, the natural log of the factor by which the message `before` grows on it."""

def transfer(problem: Problem, backwards: bool, tolerance: float, matrix: Floats, /) -> int:
    """Advances each row of `matrix` as a message, from one end of the symbols, until the rows are
    proportional. Returns the number of symbols that took, or -1 if they ran out first."""
