"""The reference recurrence checks every build of every kernel."""

import re

import numpy as np
import pytest

from cpgfind.alphabet import MIN_GAP, encode
from cpgfind.engine.kernels import BACKENDS, MARGIN, TWO_GROUPS, Kernels, NoPathError, make_symbols
from cpgfind.engine.windows import whole_record_symbols
from cpgfind.model.model import Model, Weights
from cpgfind.wfst.semirings import LOG, MAX_PLUS
from tests.helpers import random_dna, random_model, trellis_of

SINGLE_PRECISION, DOUBLE_PRECISION = 2e-5, 1e-7
SHAPES = [(2, 1), (2, 2), (3, 3), (4, 5), (7, 4), (8, 5), (9, 2), (16, 6), ("two groups", 4)]


def random_case(states, kmer, zeros, stay):
    if states == "two groups":
        model, letters = random_case(8, kmer, zeros, stay)
        sparse = model.weights._replace(transitions=model.weights.transitions * TWO_GROUPS)
        return model.with_weights(sparse), letters
    rng = np.random.default_rng([states, kmer, int(10 * zeros), stay])
    parts = [random_dna(rng, n) for n in (1, 230, 40, 333, 2)]
    letters = "N" * 12 + "{}NNNNNNNNNN{}N{}NNNNNNNNN{}NNNNNNNNNNN{}".format(*parts)
    return random_model(rng, states, kmer, zeros, stay), letters


def stretches(letters):
    return [m.span() for m in re.finditer(f"[ACGT](?:N{{0,{MIN_GAP - 1}}}[ACGT])*", letters)]


def tracks_of(model, letters, maximise):
    """From each backend, serially and, where they take the model, on lanes."""
    symbols, tracks = whole_record_symbols(encode(letters), model.kmer), {}
    for backend in BACKENDS:
        kernels = Kernels(model, maximise, backend)
        serial, lanes = np.full((2, len(symbols)), np.nan, np.float32)
        kernels.serial_track(symbols, kernels.whole, serial)
        tracks[backend, "serial"] = serial
        if kernels.lanes_track(symbols, kernels.whole, lanes):
            tracks[backend, "lanes"] = lanes
    return tracks


def path_sums_of(model, letters, maximise):
    symbols = whole_record_symbols(encode(letters), model.kmer)
    for backend in BACKENDS:
        kernels = Kernels(model, maximise, backend)
        yield kernels.path_sums(symbols, kernels.whole.before, np.array([[0, len(symbols)]]))[0]


@pytest.mark.parametrize(("zeros", "stay"), [(0, 0), (0, 300), (0.3, 0), (0.3, 30)])
@pytest.mark.parametrize(("states", "kmer"), SHAPES)
def test_posteriors_and_path_sums(states, kmer, zeros, stay):
    model, letters = random_case(states, kmer, zeros, stay)
    expected, log_sum = np.zeros(len(letters)), 0
    for start, end in stretches(letters):
        trellis = trellis_of(model, letters[start:end], LOG, np.log)
        log_sum += (total := trellis.total())
        expected[start:end] = np.exp(
            np.array(trellis.through(range(len(model.island_states)))) - total
        )

    tracks = tracks_of(model, letters, maximise=False)
    assert zeros or len(tracks) == 2 * len(BACKENDS)
    for (_, kind), track in tracks.items():
        tolerance = SINGLE_PRECISION if kind == "lanes" else DOUBLE_PRECISION
        np.testing.assert_allclose(track, expected, rtol=0, atol=tolerance)
    for found in path_sums_of(model, letters, maximise=False):
        assert found == pytest.approx(log_sum, rel=1e-12)


@pytest.mark.parametrize(("zeros", "stay"), [(0, 20), (0, 300), (0.3, 0), (0.3, 30)])
@pytest.mark.parametrize(("states", "kmer"), SHAPES)
def test_best_paths(states, kmer, zeros, stay):
    model, letters = random_case(states, kmer, zeros, stay)
    islands = len(model.island_states)
    trellises = {
        (start, end): trellis_of(model, letters[start:end], MAX_PLUS, np.log)
        for start, end in stretches(letters)
    }
    best = sum(trellis.total() for trellis in trellises.values())

    tracks = tracks_of(model, letters, maximise=True)
    assert zeros or len(tracks) == 2 * len(BACKENDS)
    for track in np.unique(list(tracks.values()), axis=0):
        # Paths can tie, so what counts is that the best path with these labels is a best path.
        total, in_gap = 0, np.ones(len(track), bool)
        for (start, end), trellis in trellises.items():
            in_gap[start:end] = False
            allowed = (np.arange(len(model.states)) < islands) == (track[start:end, None] == 1)
            emissions = np.where(allowed, trellis.emissions, -np.inf).tolist()
            total += type(trellis)(**vars(trellis) | {"emissions": emissions}).total()
        assert total == pytest.approx(best, abs=1e-4)
        assert not track[in_gap].any()
    for found in path_sums_of(model, letters, maximise=True):
        assert found == pytest.approx(best, rel=1e-12)


@pytest.mark.parametrize("maximise", [False, True])
def test_long_input_agrees_across_kernels(maximise):
    """Past the serial kernel's checkpoints, and with many blocks in each lane."""
    rng = np.random.default_rng(1)
    model = random_model(rng, 5, 3, stay=200)
    first, *others = tracks_of(model, random_dna(rng, 140_001), maximise).values()
    assert len(others) == 2 * len(BACKENDS) - 1
    for track in others:
        # Fixed-point scores may settle a near tie the other way.
        assert (abs(track - first) > SINGLE_PRECISION).mean() <= (1e-3 if maximise else 0)


@pytest.mark.parametrize("kmer", range(1, 7))
def test_every_backend_makes_the_same_symbols(kmer):
    codes = encode("".join(np.random.default_rng(kmer).choice(["A", "c", "G", "t", "NNNNN"], 500)))
    first, *others = (make_symbols(codes, kmer, backend) for backend in BACKENDS)
    assert len(first) == len(codes) - 2 * MARGIN
    assert all((symbols == first).all() for symbols in others)


@pytest.mark.parametrize("maximise", [False, True])
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_sequence_without_a_path_is_an_error(backend, maximise):
    never_t = np.array([[1.0, 1], [1, 1], [1, 1], [0, 0]])
    model = Model("m", ("i",), ("b",), Weights(np.ones(2), np.ones((2, 2)), never_t, np.ones(2)))
    kernels, symbols = Kernels(model, maximise, backend), whole_record_symbols(encode("ACTG"), 1)
    with pytest.raises(NoPathError):
        kernels.track(symbols, kernels.whole, np.empty(4, np.float32))
