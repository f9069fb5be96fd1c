"""OpenFst's text format, as `fstcompile` reads it."""

from collections.abc import Iterable, Iterator

from cpgfind.wfst.machine import Machine

EPSILON_NAME = "<eps>"


def machine_lines(machine: Machine[float]) -> Iterator[str]:
    """Weights are written as they are; OpenFst expects costs, which are negative logs."""
    numbers = {state: number for number, state in enumerate(machine.useful_states())}
    for state, number in numbers.items():
        for arc in machine.arcs[state]:
            if arc.target in numbers:
                labels = f"{arc.input or EPSILON_NAME}\t{arc.output or EPSILON_NAME}"
                yield f"{number}\t{numbers[arc.target]}\t{labels}\t{arc.weight:.9g}\n"
        if state in machine.finals:
            yield f"{number}\t{machine.finals[state]:.9g}\n"


def symbol_lines(labels: Iterable[str]) -> Iterator[str]:
    for number, label in enumerate([EPSILON_NAME, *labels]):
        yield f"{label}\t{number}\n"
