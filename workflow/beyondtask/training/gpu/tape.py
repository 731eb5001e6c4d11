"""Tell, on any device, whether a function could be recorded once and replayed.

A replay repeats the same operations on the same shapes with the same Python numbers, and can
neither read a value back nor copy one in. So all calls must leave one tape, with none of those.
"""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_aten = torch.ops.aten
_READS_BACK = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_INDEXING = (_aten.index.Tensor, _aten.index_put_.default, _aten.index_put.default)


class Tape(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.operations: list[tuple[Any, ...]] = []
        self.obstacles: list[str] = []

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if operation is _aten.lift_fresh.default:
            self.obstacles.append("it makes a tensor from Python data, or indexes with a list")
        elif operation in _INDEXING:
            if any(index is not None and index.dtype == torch.bool for index in args[1]):
                self.obstacles.append("it indexes with a mask, whose size is read back")
        elif not _READS_BACK.isdisjoint(operation.tags):
            self.obstacles.append(f"it reads a value back, as `.item()` does ({operation})")
        self.operations.append((operation, *_frozen(tree_leaves((args, kwargs)))))
        return operation(*args, **(kwargs or {}))


def _frozen(arguments: list[Any]) -> Iterator[Any]:
    for value in arguments:
        if isinstance(value, torch.Tensor):
            yield value.shape, value.dtype
        elif isinstance(value, int | float | str | torch.dtype):
            yield repr(value)  # NaN differs from itself


def taped(function: Callable[[], object]) -> Tape:
    with Tape() as tape:
        function()
    return tape


def obstacle(*tapes: Tape) -> str:
    """The first reason why one recording cannot stand for all of these calls, or nothing."""
    for tape in tapes:
        if tape.obstacles:
            return tape.obstacles[0]
    for same_place in zip_longest(*(tape.operations for tape in tapes)):
        if len(set(same_place)) > 1:
            operation = next(filter(None, same_place))[0]
            return f"a Python number or a shape changes between steps ({operation})"
    return ""
