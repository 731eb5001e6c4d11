"""A CUDA card for a machine that has none: real numbers, computed on the CPU, under CUDA's rules.

After `install()`, tensors can be on `cuda:0`. They are ordinary tensors, so torch's own autocast,
autograd and `.numpy()` treat them as on a GPU, and our code takes its CUDA branches unchanged.
A dispatch mode runs each operation on the host memory behind them. It raises on:

- an operation across devices, with another device's generator, or that CUDA lacks;
- waiting for the device, or copying to or from the host, during a recording;
- a replay on memory that was freed, cuBLAS's workspace included;
- memory that two streams use, or that is freed, with nothing to order the two;
- a fused optimiser whose tensors differ in layout;
- more memory than `card.capacity`.

A recording has no effect until it is replayed, and a non-blocking copy to the host holds nonsense
until it is waited for. Generators draw what the CPU's do, so results can be compared with those.

It knows nothing of CUDA's kernels, cuDNN, `torch.compile`, the layout of memory pools, or speed.
It needs a CUDA build of torch on Linux, uses its internals, and cannot be undone in a process.
It is also a pytest plugin, which `make gpu-simulated` loads.
"""

import ctypes
import os
import weakref
from collections import Counter
from contextlib import contextmanager
from functools import cache, partial
from itertools import count, cycle
from pathlib import Path
from types import SimpleNamespace

# Before torch loads, which as a plugin is before `conftest.py` does the same.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
MEMORY = 2**34  # bytes
POOLED_STREAMS = 32  # `torch.cuda.Stream()` hands these out in turn, in use or not

aten, Tag, CpuGenerator = torch.ops.aten, torch.Tag, torch.Generator
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
COPIES = {aten._to_copy, aten.copy_}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
TAKE_HOST_SCALARS = {*INDEXING, aten.fill_, aten.masked_fill_, aten.index_fill_}  # or pointwise
WAITING = {Tag.data_dependent_output, Tag.dynamic_output_shape}
BLAS = {aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.mv, aten.addmv, aten.dot}
FUSED = {aten._fused_sgd_, aten._fused_adam_, aten._fused_adamw_}
# These add up in float32, as on a card. In bfloat16 the CPU's are slow, and the first has faults.
WIDENED = {aten.convolution_backward, aten.convolution}
CONTAINERS = (list, tuple, dict)


class Stream:
    """Each counts its operations, and has `seen` how many of every stream's come before it."""

    def __init__(self):
        self.seen, self.workspace = Counter(), None

    def use(self, storages, written):
        self.seen[self] += 1
        for storage in storages:
            memory = storage.memory
            if not self.follows(memory.uses if storage in written else memory.writes):
                raise RuntimeError("two streams use the same memory, in no set order")
            memory.uses[self] = self.seen[self]
            if storage in written:
                memory.writes[self] = self.seen[self]

    def follows(self, operations):
        return all(n <= self.seen[s] or n <= card.done[s] for s, n in operations.items())

    def record_event(self):
        seen = self.seen.copy()
        return SimpleNamespace(query=lambda: card.wait(seen), synchronize=lambda: card.wait(seen))

    def wait_stream(self, other):
        self.seen |= other.seen

    def query(self):
        return card.wait(self.seen)

    synchronize = query

    def is_capturing(self):
        return card.recording is not None


class Card:
    def __init__(self):
        self.capacity, self.used = MEMORY, 0
        self.streams = [Stream() for _ in range(1 + POOLED_STREAMS)]
        self.stream, self.pool = self.streams[0], cycle(self.streams[1:])
        self.done = Counter()  # the operations that the host has waited for
        self.arriving, self.recording, self.faults = [], None, []

    def wait(self, seen):
        self.refuse_to_record("waiting for the device")
        self.done |= seen
        for stream, number, deliver in self.arriving:
            if number <= self.done[stream]:
                with _disable_current_modes():
                    deliver()
        self.arriving = [one for one in self.arriving if one[1] > self.done[one[0]]]
        return True

    def synchronize(self, device=None):
        self.wait(Counter({stream: stream.seen[stream] for stream in self.streams}))

    def refuse_to_record(self, what):
        if self.recording:
            raise RuntimeError(f"operation not permitted when stream is capturing: {what}")

    def allocate(self, host):
        """A storage on the card, which stands for one on the host."""
        size = host.nbytes()
        if self.used + size > self.capacity:
            raise torch.OutOfMemoryError("CUDA out of memory")
        storage = torch._C._construct_storage_from_data_pointer(host.data_ptr(), CUDA, size)
        storage.host, storage.recording = host, self.recording and self.recording.number
        storage.memory = SimpleNamespace(uses=Counter(), writes=Counter())
        weakref.finalize(storage, self._free, size, self.stream, storage.memory).atexit = False
        self.used += size
        return storage

    def _free(self, size, owner, memory):
        """The stream that allocated it may reuse it at once. Nothing can be raised from here."""
        self.used -= size
        if not owner.follows(memory.uses):
            self.faults.append("memory was freed while another stream may still use it")

    @contextmanager
    def on(self, stream):
        before, self.stream = self.stream, stream
        try:
            yield
        finally:
            self.stream = before


card = Card()


class _AnyGenerator(type(CpuGenerator)):
    def __instancecheck__(cls, value):
        return isinstance(value, CpuGenerator)


class Generator(CpuGenerator, metaclass=_AnyGenerator):
    """As on CUDA, it points to a `state`, and a recording holds on to that."""

    device, alive = CUDA, weakref.WeakValueDictionary()

    def __new__(cls, device="cpu"):
        if torch.device(device).type == "cpu":
            return CpuGenerator()
        self = super().__new__(cls)
        self.state, cls.alive[self._cdata] = CpuGenerator(), self
        return self

    def __init__(self, device):
        card.refuse_to_record("making a generator")

    def manual_seed(self, seed):
        self.state.manual_seed(seed)
        return self

    def get_state(self):
        card.refuse_to_record("reading a generator's state")
        return self.state.get_state()

    def set_state(self, state):
        card.refuse_to_record("setting a generator's state")
        self.state.set_state(state)

    def graphsafe_get_state(self):
        shared = Generator(CUDA)
        shared.state = self.state
        return shared

    def graphsafe_set_state(self, other):
        self.state = other.state


class Graph:
    """It keeps addresses, and so keeps alive none of the tensors that were made before it."""

    numbers = count(1)

    def __init__(self):
        self.number, self.stream, self.workspace = next(self.numbers), None, None
        self.calls, self.undo, self.outside, self.written = [], {}, {}, weakref.WeakSet()

    @contextmanager
    def capture(self, pool=None, stream=None, capture_error_mode="global"):
        if stream is card.streams[0]:
            raise RuntimeError("CUDA graphs must be captured on a non-default stream")
        card.synchronize()
        self.stream, card.recording = stream or next(card.pool), self
        try:
            with card.on(self.stream):
                yield
        finally:
            card.recording = None
            with _disable_current_modes():
                while self.undo:
                    self.undo.popitem()[1]()

    def before(self, operation, storages, written, random):
        """The operation is run to learn its shapes, so note how to take it back."""
        for storage in storages:
            if storage.recording != self.number:
                host, key = storage.host, storage.host._cdata
                self.outside[key] = weakref.ref(storage)
                if key not in self.undo:
                    self.undo[key] = partial(host.copy_, host.clone())
        self.written |= written
        if random and random not in self.undo:
            self.undo[random] = partial(random.set_state, random.get_state())
        if operation.overloadpacket in BLAS:
            self.workspace = self.stream.workspace

    def replay(self):
        storages = [reference() for reference in self.outside.values()]
        if any(storage is None for storage in storages):
            raise RuntimeError("a replay uses a tensor that has been freed")
        if self.workspace and self.workspace is not self.stream.workspace:
            raise RuntimeError("a replay uses a cuBLAS workspace that has been freed")
        card.stream.use(storages, self.written)
        with _disable_current_modes(), torch.no_grad():
            for call, outputs in self.calls:
                for kept, new in zip(outputs, _tensors(_compute(*call)), strict=True):
                    if kept.data_ptr() != new.data_ptr():
                        kept.copy_(new)

    def __del__(self):
        """As `CUDAGraph::reset` does, whoever else has recorded there (pytorch#193402)."""
        if self.stream:
            self.stream.workspace = None
        if card.recording:
            card.faults.append("a graph was destroyed during another's recording")


def _leaves(values):
    """This and `_map` are several times as fast as torch's own."""
    if not isinstance(values, CONTAINERS):
        return [values]
    leaves = []
    for value in values.values() if isinstance(values, dict) else values:
        if isinstance(value, CONTAINERS):
            leaves += _leaves(value)
        else:
            leaves.append(value)
    return leaves


def _map(function, values, kind=object):
    if not isinstance(values, CONTAINERS):
        return function(values) if isinstance(values, kind) else values
    if isinstance(values, dict):
        return {key: _map(function, value, kind) for key, value in values.items()}
    return type(values)([_map(function, value, kind) for value in values])


def _tensors(values):
    return [value for value in _leaves(values) if isinstance(value, Tensor)]


@cache
def _is_generator(kind):
    """`isinstance` would run Python code of torch's, for every argument of every operation."""
    return CpuGenerator in kind.__mro__


def _on_host(value):
    if isinstance(value, Tensor) and value.is_cuda:
        place = value.untyped_storage().host, value.storage_offset(), value.shape, value.stride()
        return torch.empty(0, dtype=value.dtype).set_(*place)
    if isinstance(value, torch.device) and value.type == "cuda":
        return CPU
    return None if _is_generator(type(value)) else value  # `_compute` lends it to the default one


def _on_card(tensor):
    storage = card.allocate(tensor.untyped_storage())
    layout = {"size": tensor.shape, "stride": tensor.stride(), "dtype": tensor.dtype}
    layout["storage_offset"] = tensor.storage_offset()
    return torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(layout, storage)


def _compute(operation, args, kwargs, random):
    if operation.overloadpacket in FUSED and isinstance(kwargs["lr"], Tensor):
        kwargs = kwargs | {"lr": kwargs["lr"].double()}  # the CPU's kernel reads no other type
    if operation.overloadpacket in WIDENED and args[0].dtype == torch.bfloat16:
        found = operation(*_map(Tensor.float, args, Tensor))
        return _map(Tensor.bfloat16, found, Tensor)
    if random is None:
        return operation(*args, **kwargs)
    with torch.random.fork_rng([]):
        torch.set_rng_state(random.get_state())
        result = operation(*args, **kwargs)
        random.set_state(torch.get_rng_state())
    return result


@cache
def _traits(operation):
    """These never change, and torch is slow to give them."""
    kind, tags, name = operation.overloadpacket, operation.tags, operation.name()
    parameters = enumerate(operation._schema.arguments)
    return SimpleNamespace(
        is_composite=torch._C._dispatch_has_kernel_for_dispatch_key(name, COMPOSITE),
        is_on_cuda=torch._C._dispatch_has_computed_kernel_for_dispatch_key(name, "CUDA"),
        is_view=operation.is_view or Tag.inplace_view in tags,
        is_random=Tag.nondeterministic_seeded in tags,
        waits=not WAITING.isdisjoint(tags) or kind is aten._linalg_check_errors,
        takes_scalars=Tag.pointwise in tags or kind in TAKE_HOST_SCALARS,
        written=[(at, p.name) for at, p in parameters if p.alias_info and p.alias_info.is_write],
    )


def _check(operation, traits, tensors, args, kwargs):
    """Refuse what CUDA refuses. It gives whether the host would wait."""
    kind, waits = operation.overloadpacket, traits.waits
    on_host = [tensor for tensor in tensors if not tensor.is_cuda]
    if kind in COPIES:
        target = kwargs.get("device") or args[0].device
        return bool(on_host) or target.type == "cpu"
    if kind in INDEXING and args[0].is_cuda:  # indices may come from the host
        indices = _tensors(args[1])
        waits = any(not index.is_cuda or index.dtype == torch.bool for index in indices)
        on_host = [tensor for tensor in _tensors(args[2:]) if not tensor.is_cuda]
    writes_to_host = traits.written and not tensors[0].is_cuda
    if not kwargs.get("device") and (
        writes_to_host or any(tensor.ndim or not traits.takes_scalars for tensor in on_host)
    ):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}")
    if not traits.is_on_cuda or (kind in BLAS and not tensors[0].is_floating_point()):
        raise NotImplementedError(f"CUDA has no {operation} for {tensors[0].dtype}")
    if kind in FUSED:
        for slots in zip(*filter(None, args[:4]), strict=True):
            strides = [
                [s for s, n in zip(t.stride(), t.shape, strict=True) if n > 1] for t in slots
            ]
            if len({(tensor.dtype, *own) for tensor, own in zip(slots, strides, strict=True)}) > 1:
                raise RuntimeError("params, grads and state must have same dtype and layout")
    return waits


def _written(places, args, kwargs):
    return _tensors([args[at] if at < len(args) else kwargs.get(name) for at, name in places])


class Kernels(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls):
        return False  # nothing is compiled on this card, so spare each call that wrapper

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        leaves, target = _leaves((args, kwargs)), kwargs.get("device")
        tensors = [one for one in leaves if isinstance(one, Tensor)]
        inputs = [one for one in tensors if one.is_cuda]
        given = next((one for one in leaves if _is_generator(type(one))), None)
        generator = given and Generator.alive.get(given._cdata)
        is_ours = bool(inputs) or any(
            isinstance(d, torch.device) and d.type == "cuda" for d in leaves
        )
        if given and is_ours != bool(generator):
            raise RuntimeError(f"Expected a generator on the tensors' device, in {operation}")
        if not is_ours:
            return operation(*args, **kwargs)
        if (traits := _traits(operation)).is_composite:
            with self:  # inference mode leaves these whole
                return operation._op_dk(COMPOSITE, *args, **kwargs)
        if traits.is_view:
            return operation(*args, **kwargs)  # these touch no memory

        waits = _check(operation, traits, tensors, args, kwargs)
        written = _written(traits.written, args, kwargs)
        storages = {tensor.untyped_storage() for tensor in inputs}
        changed = {tensor.untyped_storage() for tensor in written if tensor.is_cuda}
        random = (generator or torch.cuda.default_generators[0]).state if traits.is_random else None
        if waits:
            card.refuse_to_record(operation)
        if operation.overloadpacket in BLAS:
            card.stream.workspace = card.stream.workspace or object()
        call = args, kwargs
        if graph := card.recording:
            graph.before(operation, storages, changed, random)
            call = _map(lambda t: t if t.is_cuda else t.clone(), call, Tensor)
        call = operation, *_map(_on_host, call), random
        result = _compute(*call)
        if graph:
            graph.calls.append((call, _tensors(result)))

        to_host = target is not None and target.type != "cuda"
        if written:
            outputs = written[0] if isinstance(result, Tensor) else result and tuple(written)
        elif to_host:
            outputs = result
        else:
            outputs = _map(_on_card, result, Tensor)
            changed = {tensor.untyped_storage() for tensor in _tensors(outputs)}
        if not graph:
            card.stream.use(storages | changed, changed)
        if to_host and kwargs.get("non_blocking"):
            arrive = partial(result.untyped_storage().copy_, result.untyped_storage().clone())
            card.arriving.append((card.stream, card.stream.seen[card.stream], arrive))
            result.untyped_storage().fill_(255)
        elif waits and not kwargs.get("non_blocking"):
            card.stream.synchronize()
        return outputs


def _let_autograd_find_a_context():
    """It asks the driver, through a C++ method that Python cannot patch. So swap that method."""
    library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"))
    get_hooks, table_type = library._ZN2at6detail12getCUDAHooksEv, ctypes.POINTER(ctypes.c_void_p)
    get_hooks.restype = ctypes.POINTER(table_type)
    hooks, header, slot = (
        get_hooks(),
        2,
        4,
    )  # of `hasPrimaryContext`, in AcceleratorHooksInterface.h
    answer = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_int8)(lambda _, at: at == 0)
    table = (ctypes.c_void_p * 128)(*(hooks[0][at - header] for at in range(128)))
    table[header + slot] = ctypes.cast(answer, ctypes.c_void_p)
    hooks[0] = ctypes.cast(ctypes.byref(table, header * ctypes.sizeof(ctypes.c_void_p)), table_type)
    for kept in (answer, table):  # until the process ends
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))


def _attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, **options):
    """Choosing a faster kernel would ask the driver."""
    arguments = query, key, value, attn_mask, dropout_p, is_causal
    return aten._scaled_dot_product_attention_math(*arguments, **options)[0]


def _deep_copy(tensor, memo, usual=Tensor.__deepcopy__):
    """The usual one asks the driver for memory."""
    if not tensor.is_cuda:
        return usual(tensor, memo)
    return tensor.detach().clone().requires_grad_(tensor.requires_grad)


def install():
    """For this thread. Any other that touches the card fails for want of a driver."""
    import torch._dynamo  # it lists torch's functions, and must find the real ones

    if torch.version.cuda is None or torch.cuda.is_available():
        raise RuntimeError("this needs a CUDA build of torch, and no visible GPU")
    torch._C._ensureCUDADeviceGuardSet()  # these two are how fake tensors do without a driver
    torch._C._set_only_lift_cpu_tensors(True)
    _let_autograd_find_a_context()
    torch.autograd.set_multithreading_enabled(False)
    torch.backends.cudnn.enabled = False
    torch.nn.functional.scaled_dot_product_attention = _attention
    torch.Generator, Tensor.pin_memory, Tensor.__deepcopy__ = Generator, Tensor.clone, _deep_copy
    torch.accelerator.current_accelerator = lambda check_available=False: torch.device("cuda")
    torch.accelerator.current_stream = lambda device=None: card.stream
    default = Generator(CUDA)
    constants = {
        **dict.fromkeys(["is_available", "is_initialized", "is_bf16_supported"], True),
        **dict.fromkeys(["_lazy_init", "empty_cache", "graph_pool_handle"]),
        "device_count": 1,
        "current_device": 0,
        "get_device_name": "simulated",
    }
    vars(torch.cuda).update(
        {name: lambda *_, value=value, **__: value for name, value in constants.items()},
        default_generators=(default,),
        manual_seed_all=default.manual_seed,
        get_rng_state=lambda device=None: default.get_state(),
        set_rng_state=lambda state, device=None: default.set_state(state),
        memory_reserved=lambda device=None: card.used,
        mem_get_info=lambda device=None: (card.capacity - card.used, card.capacity),
        set_per_process_memory_fraction=lambda share: setattr(card, "capacity", share * MEMORY),
        synchronize=card.synchronize,
        Stream=lambda device=None: next(card.pool),
        stream=card.on,
        current_stream=lambda device=None: card.stream,
        is_current_stream_capturing=lambda: card.stream.is_capturing(),
        CUDAGraph=Graph,
        graph=Graph.capture,
    )
    Kernels().__enter__()
    return card


def pytest_load_initial_conftests():
    """As a plugin. This is before `conftest.py` looks for a GPU."""
    install()


@pytest.fixture(autouse=True)
def no_faults():
    yield
    faults, card.faults, card.capacity = card.faults, [], MEMORY
    assert not faults
