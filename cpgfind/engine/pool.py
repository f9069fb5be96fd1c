"""Runs jobs on threads, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from cpgfind.errors import UsageError

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_THREADS = 4096
MAX_JOBS_AHEAD = 32


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_in_order(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int | None
) -> Iterator[Result]:
    """`jobs` is read on the calling thread, which with one thread also does the work."""
    threads = usable_cores() if threads is None else threads
    if not 1 <= threads <= MAX_THREADS:
        raise UsageError(f"the number of threads must be 1 to {MAX_THREADS}, not {threads}")
    if threads == 1:
        yield from map(work, jobs)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    running: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            while running and (
                running[0].done() or len(running) > min(5 * threads, MAX_JOBS_AHEAD)
            ):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
