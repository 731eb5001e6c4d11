"""What a user's modules hold beside their parameters: counters, lists, and buffers that grow.

It is written as JSON and tensors, so that a checkpoint keeps it without a pickle.
"""

import json
import random
import sys
import sysconfig
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, repeat
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from beyondtask.errors import InputError

PREFIX = "own/"
_TORCHS_OWN = vars(nn.Module()).keys()
_SEQUENCES = {"list": list, "tuple": tuple, "deque": deque, "set": set}
_MOST_SEED = 2**64  # the system's entropy has 128 bits


class OwnState:
    def __init__(self, modules: nn.Module) -> None:
        users = (one for one in modules.modules() if getattr(one, "is_users", False))
        self.modules = list(dict.fromkeys(part for one in users for part in one.modules()))

    def export(self) -> dict[str, Tensor]:
        """The values of its buffers are left to `state_dict`."""
        if not self.modules:
            return {}
        packer = _Packer()
        text = json.dumps([packer.module(one) for one in self.modules]).encode()
        return packer.tensors | {f"{PREFIX}values": torch.tensor(np.frombuffer(text, np.uint8))}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        """What is already as it was saved stays the very same object, as a recording needs."""
        if f"{PREFIX}values" not in tensors:
            return
        saved = json.loads(tensors[f"{PREFIX}values"].numpy().tobytes())
        for module, (attributes, buffers, unset) in zip(self.modules, saved, strict=True):
            live = dict(module.named_buffers(recurse=False, remove_duplicate=False))
            for name in live.keys() - buffers.keys():
                setattr(module, name, None) if name in unset else delattr(module, name)
            for name, (shape, dtype, device, unsaved) in buffers.items():
                if name not in live or _form(live[name]) != [shape, dtype, device]:
                    live[name] = torch.empty(shape, dtype=getattr(torch, dtype), device=device)
                    vars(module).pop(name, None)
                    module.register_buffer(name, live[name], persistent=not unsaved)
                if unsaved:
                    live[name].detach().copy_(tensors[unsaved])
            _set_attributes(module, attributes, tensors)

    def on_host(self) -> list[Any]:
        """All that a step's Python may change, and that a replay would therefore freeze."""
        plain = [_plain(one) for one in self.modules]
        packer = _Packer()
        values = json.dumps([packer.pack(plain), packer.pack(np.random.get_state())])
        arrays = [t.detach().cpu().flatten().view(torch.uint8) for t in packer.tensors.values()]
        places = [buffer.data_ptr() for one in self.modules for buffer in one.buffers(False)]
        return [
            values,
            [hash(array.numpy().tobytes()) for array in arrays],
            places,
            random.getstate(),
        ]

    def shared_numbers(self) -> dict[str, float]:
        """Those of its classes and their files, which every run of a job would share."""
        kinds = {type(one) for one in self.modules if _is_users(one)}
        scopes = [*kinds, *(sys.modules[kind.__module__] for kind in kinds)]
        return {
            k: v for scope in scopes for k, v in vars(scope).items() if isinstance(v, int | float)
        }


class _Packer:
    """A value becomes [its kind, its content]. What cannot be saved is left as it is built."""

    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self._open: set[int] = set()  # the objects that hold this one, which it may hold in turn

    def module(self, module: nn.Module) -> list[Any]:
        buffers = module.named_buffers(recurse=False, remove_duplicate=False)
        unsaved = module._non_persistent_buffers_set
        return [
            {name: self.pack(value) for name, value in _plain(module).items()},
            {n: [*_form(b), self._kept(b) if n in unsaved else None] for n, b in buffers},
            [name for name, buffer in module._buffers.items() if buffer is None],
        ]

    def pack(self, value: Any) -> list[Any]:
        if id(value) in self._open:
            return ["other", None]
        self._open.add(id(value))
        packed = self._by_kind(value)
        self._open.remove(id(value))
        return packed

    def _by_kind(self, value: Any) -> list[Any]:
        match value:
            case nn.Module() | nn.Parameter() | type() | FunctionType() | ModuleType():
                return ["other", None]
            case np.memmap():
                return ["other", None]
            case np.ndarray() | np.generic() if value.dtype.kind in "biuf":
                kind = "array" if isinstance(value, np.ndarray) else "scalar"
                return [kind, self._kept(torch.from_numpy(np.array(value)))]
            case None | int() | float() | str() if type(value).__module__ == "builtins":
                return ["plain", value]
            case Tensor() if value.layout == torch.strided:
                return ["tensor", [self._kept(value), str(value.device)]]
            case dict():
                return ["dict", [[self.pack(k), self.pack(v)] for k, v in value.items()]]
            case list() | tuple() | deque() | set() if type(value).__name__ in _SEQUENCES:
                return [type(value).__name__, list(map(self.pack, value))]
            case np.random.Generator():
                _refuse_unseeded(value)
                return ["state", self.pack(value.bit_generator.state)]
            case np.random.RandomState() | torch.Generator():
                return ["state", self.pack(value.get_state())]
            case random.Random():
                return ["state", self.pack(value.getstate())]
            case torch.optim.Optimizer() | torch.optim.lr_scheduler.LRScheduler():
                return ["state", self.pack(value.state_dict())]
        if hasattr(value, "__dict__") and (isinstance(value, SimpleNamespace) or _is_users(value)):
            return ["object", {name: self.pack(part) for name, part in vars(value).items()}]
        return ["other", None]

    def _kept(self, tensor: Tensor) -> str:
        self.tensors[name := f"{PREFIX}{len(self.tensors)}"] = tensor.detach()
        return name


def _unpacked(packed: list[Any], live: Any, tensors: dict[str, Tensor]) -> Any:
    """`live` itself, if that can be made to hold what was packed: a hook may hold it too."""
    kind, content = packed
    if kind == "plain":
        return content
    if kind in ("array", "scalar"):
        return tensors[content].numpy().copy()[... if kind == "array" else ()]
    if kind == "tensor":
        saved = tensors[content[0]].to(content[1], copy=True)
        is_same = isinstance(live, Tensor) and _form(live) == _form(saved) and live.equal(saved)
        return live if is_same else saved
    if kind == "dict":
        live = live if isinstance(live, dict) else {}
        keys = _each([key for key, _ in content], live, tensors)
        values = _each([value for _, value in content], map(live.get, keys), tensors)
        live.clear()
        for key, value in zip(keys, values, strict=True):
            live[key] = value
        return live
    if kind in _SEQUENCES:
        live = live if type(live) is _SEQUENCES[kind] else _SEQUENCES[kind]()
        parts = _each(content, live, tensors)
        if kind == "tuple":
            return tuple(parts)
        live.clear()
        live.update(parts) if kind == "set" else live.extend(parts)
        return live
    if live is None:
        raise InputError(
            "your code collects objects as it trains that a checkpoint cannot hold, so a stopped "
            "run could not go on. Keep numbers, text, arrays or tensors instead."
        )
    if kind == "object":
        _set_attributes(live, content, tensors)
    elif kind == "state":
        _set_state(live, _unpacked(content, None, tensors))
    return live


def _each(packed: list[Any], live: Iterable[Any], tensors: dict[str, Tensor]) -> list[Any]:
    pairs = zip(packed, chain(live, repeat(None)), strict=False)
    return [_unpacked(one, other, tensors) for one, other in pairs]


def _set_attributes(owner: Any, saved: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """An object that the code makes when it first needs it, such as a log, is left to the code."""
    live = _plain(owner)
    for name in live.keys() - saved.keys():
        del vars(owner)[name]
    for name, packed in saved.items():
        if live.get(name) is not None or packed[0] not in ("object", "state", "other"):
            vars(owner)[name] = _unpacked(packed, live.get(name), tensors)


def _set_state(live: Any, state: Any) -> None:
    if isinstance(live, np.random.Generator):
        live.bit_generator.state = state
    else:
        setter = next(n for n in ("set_state", "setstate", "load_state_dict") if hasattr(live, n))
        getattr(live, setter)(state)


def _refuse_unseeded(generator: np.random.Generator) -> None:
    entropy = getattr(generator.bit_generator.seed_seq, "entropy", 0)
    if isinstance(entropy, int) and entropy >= _MOST_SEED:
        raise InputError(
            "your code keeps a NumPy generator with no seed, so one run would have two results. "
            "Write `default_rng(np.random.randint(2**31))`, which follows the run's seed."
        )


def _plain(owner: Any) -> dict[str, Any]:
    hidden = _TORCHS_OWN if isinstance(owner, nn.Module) else ()
    return {name: value for name, value in vars(owner).items() if name not in hidden}


def _form(tensor: Tensor) -> list[Any]:
    return [list(tensor.shape), str(tensor.dtype).removeprefix("torch."), tensor.device.type]


def _is_users(value: object) -> bool:
    """Whether its class is neither ours, nor Python's, nor that of an installed library."""
    module = type(value).__module__
    with suppress(KeyError, AttributeError):
        file = sys.modules[module].__file__ or ""
        is_library = "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
        return not is_library and not module.startswith("beyondtask.")
    return False
