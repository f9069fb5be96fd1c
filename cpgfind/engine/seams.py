"""Exact messages between the windows of a record, so that they can run side by side.

A window's edge acts on a message as a matrix. Walking in from the edge, that matrix soon has
rank one: the chain has forgotten, and nothing further in matters. Where it never does, the walk
covers the whole window and the matrix passes on the message from the next one.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cpgfind.alphabet import Floats
from cpgfind.engine.kernels import GAP, Kernels, Messages, Symbols
from cpgfind.engine.windows import Window


class _Waiting(NamedTuple):
    window: Window
    head: Floats | None
    """Takes a backward message to the window's start. None where a record starts."""


def _multiply(kernels: Kernels, left: Floats, right: Floats) -> Floats:
    terms = left[:, :, None] * right.reshape(len(right), -1)
    product: Floats = terms.max(axis=1) if kernels.maximise else terms.sum(axis=1)
    return (product / (product.max() or 1)).reshape(right.shape)


def message_past(kernels: Kernels, symbols: Symbols, before: Floats) -> Floats:
    """The forward message just past the symbols, from the one before them."""
    steps, tail = kernels.transfer(symbols, backwards=True)
    return _multiply(kernels, tail, before if steps is None else kernels.whole.after)


def messages_within(kernels: Kernels, window: Window, start: int, end: int) -> Messages:
    """The messages of a stretch of the window that neither starts nor ends in a gap."""
    before, after = window.messages[kernels.maximise]
    steps, head = kernels.transfer(window.symbols[end:], backwards=False)
    return Messages(
        message_past(kernels, window.symbols[:start], before),
        _multiply(kernels, head, after if steps is None else kernels.whole.after),
    )


def message_after(kernels: Kernels, window: Window, before: Floats) -> Floats:
    """The forward message that the window hands to the next."""
    return kernels.whole.before if window.is_last else message_past(kernels, window.symbols, before)


def _backward_message(kernels: Kernels, waiting: deque[_Waiting]) -> Floats | None:
    """The first waiting window's message from the right, if the others settle it."""
    window, *_ = waiting[0]
    if window.is_last:
        return kernels.whole.after
    product = None
    for _, head in list(waiting)[1:]:
        assert head is not None
        product = head if product is None else _multiply(kernels, product, head)
        if kernels.transfer(window.symbols[:0], False, product)[0] is not None:
            return _multiply(kernels, product, kernels.whole.after)
    return None


def with_messages(windows: Iterable[Window], kernels: Kernels) -> Iterator[Window]:
    """Fills in each window's messages, holding it back until what follows can no longer matter."""
    waiting: deque[_Waiting] = deque()
    before = kernels.whole.before
    for newest in windows:
        head = kernels.transfer(newest.symbols, backwards=False)[1] if waiting else None
        waiting.append(_Waiting(newest, head))
        while waiting and (after := _backward_message(kernels, waiting)) is not None:
            window = waiting.popleft().window
            onward = message_after(kernels, window, before)
            if waiting and waiting[0].window.symbols[0] & GAP:
                onward = kernels.whole.before
            elif waiting and kernels.maximise:
                onward = after = _best_state(onward * after)
            window.messages[kernels.maximise] = Messages(before, after)
            before = onward
            yield window


def _best_state(weights: Floats) -> Floats:
    """Both sides of a seam must pass through one state, or a tie could split the best path."""
    chosen = np.zeros_like(weights)
    best = len(weights) - 1 - weights[::-1].argmax()
    chosen[best] = weights[best] > 0
    return chosen
