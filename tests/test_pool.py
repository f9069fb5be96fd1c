"""Reading ahead changes neither what arrives nor when an error does, and it stops when unwanted."""

import itertools
import threading

import pytest

from cpgfind.engine.pool import READ_AHEAD, read_ahead


@pytest.mark.parametrize("threads", [1, 2])
def test_an_error_comes_after_all_that_was_read(threads):
    def jobs():
        yield from range(100)
        raise ValueError("late")

    reader = read_ahead(jobs(), threads)
    assert list(itertools.islice(reader, 100)) == list(range(100))
    with pytest.raises(ValueError, match="late"):
        next(reader)


def test_an_abandoned_reader_closes_its_input():
    numbers, closed = itertools.count(), threading.Event()

    def jobs():
        try:
            yield from numbers
        finally:
            closed.set()

    reader = read_ahead(jobs(), threads=2)
    assert next(reader) == 0
    reader.close()
    assert closed.wait(timeout=60)
    assert next(numbers) <= READ_AHEAD + 3
