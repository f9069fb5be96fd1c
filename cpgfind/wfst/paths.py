"""The sum of a machine's paths, and the best of them."""

from collections import defaultdict
from typing import Generic, NamedTuple

from cpgfind.wfst.machine import EPSILON, Arc, Machine, State
from cpgfind.wfst.semirings import DivergenceError, W


def path_sum(machine: Machine[W]) -> W:
    """Solves the linear system x = start + x A by Gaussian elimination in the semiring.

    Removing a state joins each arc into it to each arc out of it, through the star of its loop.
    On a trellis, taken breadth first, that is the forward algorithm.
    """
    semiring = machine.semiring
    source, sink = object(), object()
    leaving: defaultdict[State, dict[State, W]] = defaultdict(dict)
    entering: defaultdict[State, dict[State, None]] = defaultdict(dict)

    def add(origin: State, weight: W, target: State) -> None:
        leaving[origin][target] = semiring.plus(leaving[origin].get(target, semiring.zero), weight)
        entering[target][origin] = None

    states = machine.useful_states()
    add(source, semiring.one, machine.start)
    for state in states:
        for arc in machine.arcs[state]:
            add(state, arc.weight, arc.target)
        if state in machine.finals:
            add(state, machine.finals[state], sink)

    for state in states:
        onward = leaving.pop(state)
        loops = semiring.star(onward.pop(state, semiring.zero))
        for origin in entering.pop(state):
            if origin in leaving:
                arrival = semiring.times(leaving[origin].pop(state), loops)
                for target, weight in onward.items():
                    add(origin, semiring.times(arrival, weight), target)
    return leaving[source].get(sink, semiring.zero)


class Path(NamedTuple, Generic[W]):
    weight: W
    inputs: list[str]
    outputs: list[str]


def best_path(machine: Machine[W]) -> Path[W] | None:
    """Bellman-Ford, for a semiring whose `plus` picks one of its operands. None if no path."""
    semiring = machine.semiring
    useful = set(machine.useful_states())
    if not useful:
        return None
    best = {machine.start: semiring.one}
    reached_by: dict[State, tuple[State, Arc[W]]] = {}
    improved: dict[State, None] = {machine.start: None}
    for _ in useful:
        frontier, improved = improved, {}
        for state in frontier:
            for arc in machine.arcs[state]:
                known = best.get(arc.target, semiring.zero)
                weight = semiring.plus(known, semiring.times(best[state], arc.weight))
                if weight != known and arc.target in useful:
                    best[arc.target], reached_by[arc.target] = weight, (state, arc)
                    improved[arc.target] = None
    if improved:
        raise DivergenceError("a cycle improves the path without end")

    totals = {s: semiring.times(best[s], w) for s, w in machine.finals.items() if s in best}
    total = semiring.sum(totals.values())
    state = next(state for state, weight in totals.items() if weight == total)
    arcs = []
    while state != machine.start:
        state, arc = reached_by[state]
        arcs.append(arc)
    arcs.reverse()
    return Path(
        total,
        [arc.input for arc in arcs if arc.input is not EPSILON],
        [arc.output for arc in arcs if arc.output is not EPSILON],
    )
