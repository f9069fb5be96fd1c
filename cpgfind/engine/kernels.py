"""The compiled kernels, bound to a model and a semiring. The only importer of the C core."""

import threading
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cpgfind.alphabet import MIN_GAP, Codes, Floats, Integers
from cpgfind.engine import _core, tables
from cpgfind.errors import ModelError
from cpgfind.model.model import Model, Weights

Symbols = NDArray[np.uint16]
Track = NDArray[np.float32]

BACKENDS = _core.backends()
BLANK, GAP, LAST = _core.BLANK, _core.GAP, _core.LAST
MARGIN, LANE_GRAIN = _core.MARGIN, _core.LANE_GRAIN
TWO_GROUPS = np.array([_core.TWO_GROUPS >> bit & 1 for bit in range(64)], np.bool_).reshape(8, 8)
"""A pattern of possible transitions that has faster kernels."""

FORGETTING_TOLERANCE = 1e-6
"""A stretch has forgotten what came before it once that moves no odds by more than this."""

_scratch = threading.local()


class NoPathError(ModelError):
    def __str__(self) -> str:
        return "the model allows no path through the sequence: its zero weights rule all out"


class Messages(NamedTuple):
    """For each state, the weight of everything before a stretch and of everything after it."""

    before: Floats
    after: Floats


def scratch(purpose: str, size: int) -> Codes:
    """Bytes that this thread reuses, since fresh pages cost as much as the kernels do."""
    buffer: Codes | None = getattr(_scratch, purpose, None)
    if buffer is None or len(buffer) < size:
        buffer = tables.aligned_zeros((size + size // 8,), np.uint8)
        setattr(_scratch, purpose, buffer)
    return buffer[:size]


def make_symbols(codes: Codes, kmer: int, backend: str = BACKENDS[0]) -> Symbols:
    """A symbol for each of `codes` but the MARGIN on either side."""
    symbols = np.empty(len(codes) - 2 * MARGIN, np.uint16)
    _core.symbols(backend, codes, kmer, MIN_GAP, symbols)
    return symbols


def runs_above(track: Track, threshold: float) -> Integers:
    """The start and end of each run."""
    edges = scratch("edges", 8 * (len(track) + 1)).view(np.int64)
    return edges[: _core.crossings(BACKENDS[0], track, threshold, edges)].reshape(-1, 2).copy()


def tally(codes: Codes, symbols: Symbols, posterior: Track, spans: Integers) -> Floats:
    """For each span: summed posterior; C, G, CpG, masked and gap counts; a split CpG before it."""
    sums = np.empty((len(spans), _core.TALLY_COLUMNS))
    _core.tally(BACKENDS[0], codes, symbols, posterior, spans, sums)
    return sums


class Kernels:
    """Sums over paths or, with `maximise`, takes the best. Safe to share between threads."""

    def __init__(self, model: Model, maximise: bool = False, backend: str = BACKENDS[0]) -> None:
        self.model, self.maximise, self.backend = model, maximise, backend
        self._table = tables.double_table(model.weights)
        self._two_groups = np.array_equal(model.weights.transitions > 0, TWO_GROUPS)
        self.width = self._table.shape[1]
        start, anything = np.zeros((2, self.width))
        start[: len(model.states)] = model.weights.start / model.weights.start.sum()
        anything[: len(model.states)] = 1
        self.whole = Messages(start, anything)
        """The messages of a stretch that has no neighbours."""

    @cached_property
    def _lanes_table(self) -> NDArray[Any] | None:
        if self.maximise:
            return tables.fixed_point_table(self.model.weights, skips_zeros=self._two_groups)
        return tables.single_table(self.model.weights)

    def _problem(
        self,
        table: NDArray[Any],
        symbols: Symbols,
        messages: Messages,
        evidence: Track | None = None,
    ) -> "_core.Problem":
        islands = len(self.model.island_states)
        flags = self.maximise, self._two_groups
        return self.backend, table, islands, *flags, symbols, *messages, evidence

    def _workspace(self, symbols: Symbols) -> Codes:
        shape = len(symbols), self.width, len(self.model.island_states)
        return scratch("workspace", _core.workspace_size(self.backend, *shape))

    def track(self, symbols: Symbols, messages: Messages, out: Track) -> Track:
        """The island posterior, or 1 where the best path is in an island. Gaps get 0."""
        if len(symbols) and symbols[0] & GAP and (symbols & GAP).all():
            out.fill(0)
        elif not self.lanes_track(symbols, messages, out):
            self.serial_track(symbols, messages, out)
        return out

    def posterior(self, symbols: Symbols) -> Track:
        """The track of whole chains, in a new array."""
        return self.track(symbols, self.whole, np.empty(len(symbols), np.float32))

    def lanes_track(self, symbols: Symbols, messages: Messages, out: Track) -> bool:
        """The fast way. False where its precision or range does not suffice."""
        if self._lanes_table is None:
            return False
        if self.maximise:
            messages = Messages(*map(tables.fixed_point, messages))
        problem = self._problem(self._lanes_table, symbols, messages)
        return _core.track(problem, True, self._workspace(symbols), out)

    def serial_track(self, symbols: Symbols, messages: Messages, out: Track) -> None:
        problem = self._problem(self._table, symbols, messages)
        if not _core.track(problem, False, self._workspace(symbols), out):
            raise NoPathError

    def counts(self, symbols: Symbols, evidence: Track | None = None) -> tuple[float, Weights]:
        """The log path sum in nats and each weight's expected count, for whole chains.

        With `evidence`, island states are weighted by it and background states by 1 minus it.
        """
        counts = tables.aligned_zeros(self._table.shape, np.float64)
        problem = self._problem(self._table, symbols, self.whole, evidence)
        log_sum = _core.counts(problem, self._workspace(symbols), counts)
        if not np.isfinite(log_sum):
            raise NoPathError
        return log_sum, tables.weights_in(counts, len(self.model.states))

    def path_sums(self, symbols: Symbols, before: Floats, spans: Integers) -> Floats:
        """Each span's part of its record's log path sum, in nats; -inf where no path fits."""
        sums = np.empty(len(spans))
        messages = Messages(before, self.whole.after)
        _core.path_sums(self._problem(self._table, symbols, messages), spans, sums)
        return sums

    def transfer(
        self, symbols: Symbols, backwards: bool, matrix: Floats | None = None
    ) -> tuple[int | None, Floats]:
        """How many symbols from one end it takes to forget the state there, and their matrix.

        The count is None if all the symbols are too few. The matrix takes a message from where
        the walk stopped to where it began. Given a `matrix`, the walk continues it in place.
        """
        matrix = np.diag(self.whole.after) if matrix is None else matrix
        problem = self._problem(self._table, symbols, self.whole)
        steps = _core.transfer(problem, backwards, FORGETTING_TOLERANCE, matrix)
        return (steps if steps >= 0 else None), matrix
