"""The model as a transducer T from bases to labels: a context machine, then a region machine."""

import math
from collections.abc import Callable, Hashable, Iterator

from cpgfind.alphabet import BASES, kmers
from cpgfind.model.model import BACKGROUND, ISLAND, Model
from cpgfind.wfst import openfst
from cpgfind.wfst.compose import compose
from cpgfind.wfst.machine import EPSILON, Machine
from cpgfind.wfst.paths import path_sum
from cpgfind.wfst.semirings import BOOLEAN, MIN_PLUS, Semiring, W

LETTERS = BASES + "N"
BLANK = "-"
"""Stands for a k-mer that holds an N or runs off the sequence."""

Lift = Callable[[Hashable, float], W]
"""Makes a semiring's weight from a parameter and its value.

A parameter is a field of `Weights` and an index into it, such as ("transitions", (0, 1)).
"""


def context_machine(semiring: Semiring[W], kmer: int) -> Machine[W]:
    """Reads bases and writes each position's k-mer, once its last base has been read.

    A state is the bases since the last N, up to k - 1, and how many positions await their k-mer.
    """
    lookahead = (kmer - 1) // 2
    machine = Machine(semiring, ("", 0))
    for context in (text for length in range(kmer) for text in kmers(length)):
        for waiting in range(lookahead + 1):
            for letter in LETTERS:
                seen = "" if letter == "N" else context + letter
                symbol, kept = (seen, seen[1:]) if len(seen) == kmer else (BLANK, seen)
                output = symbol if waiting == lookahead else EPSILON
                target = (kept, min(waiting + 1, lookahead))
                machine.add_arc((context, waiting), letter, output, semiring.one, target)
            if waiting:
                machine.add_arc((context, waiting), EPSILON, BLANK, semiring.one, waiting - 1)
            else:
                machine.add_final((context, waiting), semiring.one)
    # At the end of the sequence, states that are plain numbers count down the blanks still owed.
    for waiting in range(1, lookahead):
        machine.add_arc(waiting, EPSILON, BLANK, semiring.one, waiting - 1)
    machine.add_final(0, semiring.one)
    return machine


def region_machine(model: Model, semiring: Semiring[W], lift: Lift[W]) -> Machine[W]:
    """Reads k-mers and writes the region of the state that takes each."""

    def weight(field: str, *index: int) -> W:
        return lift((field, index), float(getattr(model.weights, field)[index]))

    machine = Machine(semiring, "start")
    states = range(len(model.states))
    for state, region in enumerate(model.regions):
        emissions = {
            text: weight("emissions", n, state) for n, text in enumerate(kmers(model.kmer))
        }
        entries: dict[Hashable, W] = {old: weight("transitions", old, state) for old in states}
        entries[machine.start] = weight("start", state)
        for source, entry in entries.items():
            machine.add_arc(source, BLANK, region, entry, state)
            for text, emission in emissions.items():
                machine.add_arc(source, text, region, semiring.times(entry, emission), state)
        machine.add_final(state, weight("end", state))
    return machine


def model_machine(model: Model, semiring: Semiring[W], lift: Lift[W]) -> Machine[W]:
    return compose(context_machine(semiring, model.kmer), region_machine(model, semiring, lift))


def allows_a_path(model: Model) -> bool:
    """Whether any sequence at all can get from a start weight to an end weight."""
    return path_sum(region_machine(model, BOOLEAN, lambda _, value: value > 0))


def openfst_lines(model: Model) -> Iterator[str]:
    costs = model_machine(model, MIN_PLUS, lambda _, value: -math.log(value) if value else math.inf)
    return openfst.machine_lines(costs)


def openfst_symbol_lines() -> Iterator[str]:
    """One table for both the input and the output labels."""
    return openfst.symbol_lines([*LETTERS, ISLAND, BACKGROUND])
