"""What keeps a run apart from the others on its device: its own stream, and its own dropout.

One thread serves all the runs. So nothing here blocks: to wait is to yield False.
"""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import torch

from beyondtask.training.generators import DROPOUT, global_generator, own_generator

Value = TypeVar("Value")

POOLED_STREAMS = 32  # which torch hands out in turn, whether or not they are in use
_made: list[torch.cuda.Stream] = []
_users: WeakValueDictionary[int, object] = WeakValueDictionary()  # by the place in `_made`


class Stream:
    """On a CPU, where all work is done by the time that its call returns."""

    def __init__(self, device: torch.device, seed: int, *, flush_denormals: bool) -> None:
        self._own, self._global = own_generator(device, seed, DROPOUT), global_generator(device)
        self._flush_denormals = flush_denormals

    @contextmanager
    def entered(self) -> Iterator[None]:
        others = self._global.get_state()
        self._global.set_state(self._own.get_state())
        torch.set_flush_denormal(self._flush_denormals)
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            self._own.set_state(self._global.get_state())
            self._global.set_state(others)

    def end_turn(self) -> Iterator[bool]:
        yield True

    def drain(self) -> Iterator[bool]:
        """Until the device has done all that this run has queued."""
        yield from ()

    def aside(self, function: Callable[..., Value], *values: Any) -> Generator[bool, None, Value]:
        """Call a function that needs no GPU."""
        yield from ()
        return function(*values)


class GpuStream(Stream):
    def __init__(self, device: torch.device, seed: int, *, flush_denormals: bool) -> None:
        super().__init__(device, seed, flush_denormals=flush_denormals)
        self._stream = _idle_stream(device, self)
        self._stream.wait_stream(torch.cuda.current_stream(device))
        self._last_turn = self._stream.record_event()
        self._helper = ThreadPoolExecutor(1)

    @contextmanager
    def entered(self) -> Iterator[None]:
        # Unlike `set_state`, this swaps the very object, which a recording then holds on to.
        others = self._global.graphsafe_get_state()
        self._global.graphsafe_set_state(self._own)
        try:
            with torch.cuda.stream(self._stream):
                yield
        except BaseException:
            # The run's tensors are about to be freed, and queued work may still use them.
            with suppress(RuntimeError):
                self._stream.synchronize()
            raise
        finally:
            self._global.graphsafe_set_state(others)

    def end_turn(self) -> Iterator[bool]:
        """Stay one turn ahead of the GPU: it never idles, and a stop need not wait long."""
        earlier, self._last_turn = self._last_turn, self._stream.record_event()
        yield True
        while not earlier.query():
            yield False

    def drain(self) -> Iterator[bool]:
        while not self._stream.query():
            yield False

    def aside(self, function: Callable[..., Value], *values: Any) -> Generator[bool, None, Value]:
        future = self._helper.submit(function, *values)
        while not future.done():
            yield False
        return future.result()


def _idle_stream(device: torch.device, user: object) -> torch.cuda.Stream:
    """One that is `user`'s alone for as long as that lives.

    Destroying a recording frees its stream's cuBLAS workspace, which any other recording on that
    stream would go on writing to (pytorch#193402).
    """
    place = next(place for place in range(len(_made) + 1) if place not in _users)
    if place == len(_made):
        offered = (torch.cuda.Stream(device) for _ in range(POOLED_STREAMS))
        if (new := next((one for one in offered if one not in _made), None)) is None:
            raise torch.OutOfMemoryError("every stream is in use")
        _made.append(new)
    _users[place] = user
    return _made[place]
