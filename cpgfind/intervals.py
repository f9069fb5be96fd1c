"""Intervals on a sequence: 0-based and half-open, except in a `Region`'s text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cpgfind.errors import UsageError

Span = tuple[int, int]

SHORE_WIDTH = 2000
SHELF_WIDTH = 2000


def merge(spans: Iterable[Span]) -> list[Span]:
    """Sorted, with overlapping and abutting spans joined and empty ones dropped."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged


def widen(spans: Iterable[Span], flank: int) -> list[Span]:
    return merge((start - flank, end + flank) for start, end in spans)


def touching(merged: Sequence[Span], start: int, end: int) -> Sequence[Span]:
    first = bisect_right(merged, start, key=lambda span: span[1])
    return merged[first : bisect_left(merged, end, key=lambda span: span[0])]


def clip(merged: Sequence[Span], start: int, end: int) -> list[Span]:
    return [(max(a, start), min(b, end)) for a, b in touching(merged, start, end)]


def intersect(spans: Iterable[Span], merged: Sequence[Span]) -> list[Span]:
    return [part for span in spans for part in clip(merged, *span)]


def subtract(spans: Iterable[Span], merged: Sequence[Span]) -> list[Span]:
    left = []
    for start, end in spans:
        for hole_start, hole_end in [*clip(merged, start, end), (end, end)]:
            if start < hole_start:
                left.append((start, hole_start))
            start = hole_end
    return left


def total_length(spans: Iterable[Span]) -> int:
    return sum(end - start for start, end in spans)


def island_context(islands: Iterable[Span], within: Span) -> list[tuple[int, int, str]]:
    """Tiles `within` with island, shore, shelf and open sea, in order."""
    inner = merge(islands)
    layers = {
        "island": inner,
        "shore": widen(inner, SHORE_WIDTH),
        "shelf": widen(inner, SHORE_WIDTH + SHELF_WIDTH),
        "open_sea": merge([within]),
    }
    tiles: list[tuple[int, int, str]] = []
    taken: list[Span] = []
    for name, layer in layers.items():
        tiles += [(start, end, name) for start, end in subtract(clip(layer, *within), taken)]
        taken = layer
    return sorted(tiles)


class Region(NamedTuple):
    name: str
    start: int = 0
    end: int | None = None
    """None stands for the end of the record."""


def region_readings(text: str) -> Iterator[Region]:
    """What NAME[:START[-END]] may mean, since a name can hold a colon. `{NAME}` settles it."""
    numbers = r"(?P<first>\d[\d,]*)(?:-(?P<last>\d[\d,]*)?)?"
    match = re.fullmatch(rf"\{{(?P<name>.+)\}}(?::{numbers})?", text)
    if not match:
        yield Region(text)
        match = re.fullmatch(rf"(?P<name>.+):{numbers}", text)
    if match:
        first, last = (int(n.replace(",", "")) if n else None for n in match.group("first", "last"))
        if first == 0 or (first and last is not None and last < first):
            raise UsageError(f"region {text}: positions start at 1, and END may not precede START")
        yield Region(match["name"], (first or 1) - 1, last)
