"""Choose the device of a job, and the precision and memory layout that suit it."""

import atexit
import gc
import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from beyondtask.errors import InputError
from beyondtask.models.own_code import seeded_on_host
from beyondtask.pipeline.work import Work
from beyondtask.training.gpu.free_gpu import free_gpu

SMALLEST_SIDE_FOR_BF16 = 28  # on a CPU, converting smaller images costs more than it saves
CUDA_12_6_REQUIREMENTS = "torch==2.14.1 torchvision==0.29.1"


def claim_device(work: Work) -> torch.device:
    """The device to work on. A job that was given a GPU never falls back to the CPU."""
    compute = work.compute
    if compute.device == "cpu" or compute.fake_gpus:
        return torch.device("cpu")
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")  # so that streams share no queue
    granted = os.environ.get("SLURM_STEP_GPUS") or os.environ.get("SLURM_JOB_GPUS")
    if compute.device == "auto" and not granted and not torch.cuda.is_available():
        return torch.device("cpu")
    try:
        if torch.cuda.device_count() > 1:
            torch.cuda.set_device(free_gpu())
        torch.ones(1, device="cuda").add(1).cpu()
    except (RuntimeError, AssertionError) as error:  # a CPU build of torch asserts
        reason = f"SLURM granted this job GPU {granted}" if granted else "this job needs a GPU"
        raise InputError(
            f"{reason}, but torch {torch.__version__} cannot use one: {error}\n"
            f"{_remedy()} To run on the CPU, set "
            "`compute: {device: cpu}`, or `compute: {fake_gpus: true}` on a test cluster."
        ) from None
    torch.backends.cudnn.benchmark = True
    _freeze_imports()
    work.hardware = f"GPU {torch.cuda.get_device_name()}"
    return torch.device("cuda", torch.cuda.current_device())


@cache
def _freeze_imports() -> None:
    """Garbage is collected before each run on a GPU, and torch's modules take most of that time."""
    gc.collect()
    gc.freeze()
    atexit.register(gc.unfreeze)  # frozen objects, such as a plugin's files, are never finalized


def _remedy() -> str:
    """Builds for CUDA 13 have no kernels for a V100 or anything older."""
    why = "Install a torch build that suits the driver; for an old one, that for CUDA 12.6"
    with suppress(RuntimeError, AssertionError):
        card = "{}{}".format(*torch.cuda.get_device_capability())
        built = [
            int(found) for found in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
        ]
        if int(card) < min(built, default=0):
            name = torch.cuda.get_device_name()
            why = f"This build has no kernels for the {name}. Install that for CUDA 12.6"
    command = f"uv pip install --reinstall --torch-backend cu126 {CUDA_12_6_REQUIREMENTS}"
    return f"{why}, on Python 3.14: `pip install uv && {command}`."


def place(model: nn.Module, device: torch.device) -> nn.Module:
    """Channels last, which is faster, unless it holds a user's code."""
    if any(getattr(module, "is_users", False) for module in model.modules()):
        return model.to(device)
    for module in model.modules() if device.type == "cpu" else ():
        if isinstance(module, nn.Conv2d) and _is_strided_and_padded(module):
            module.register_forward_pre_hook(_with_two_pixels)
    return model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _is_strided_and_padded(layer: nn.Conv2d) -> bool:
    half = tuple(d * (k - 1) / 2 for k, d in zip(layer.kernel_size, layer.dilation, strict=True))
    return min(layer.stride) > 1 and layer.padding == half and layer.padding_mode == "zeros"


def _with_two_pixels(_: nn.Module, inputs: tuple[Tensor]) -> tuple[Tensor] | None:
    """The same function. In torch 2.14, oneDNN's gradient of such a layer's weights is garbage in
    bfloat16 when its input is a single pixel.
    """
    [x] = inputs
    if x.shape[-2:] != (1, 1) or not torch.is_autocast_enabled("cpu"):
        return None
    return (nn.functional.pad(x, (0, 1, 0, 1)),)


@dataclass(frozen=True)
class Precision:
    """Call it for a context in which a network computes in this precision."""

    device: torch.device
    name: str

    def __call__(self) -> torch.autocast:
        # A recording would keep the cached copies of the weights as they were.
        enabled = self.name == "bfloat16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled, cache_enabled=False)


def choose_precision(work: Work, device: torch.device, *, small: bool = False) -> Precision:
    """By default bfloat16 where the hardware has it, except for a `small` network."""
    on_gpu, name = device.type == "cuda", work.compute.precision
    native = torch.cuda.is_bf16_supported(including_emulation=False) if on_gpu else cpu_has_bf16()
    if name == "auto":
        pays = not small and (on_gpu or _side_of(work.task.settings) >= SMALLEST_SIDE_FOR_BF16)
        name = "bfloat16" if native and pays else "float32"
    elif name == "bfloat16" and on_gpu and not native:
        raise InputError(
            f"this {work.hardware} has no bfloat16. Set `compute.precision` to `auto`."
        )
    work.precision = name
    return Precision(device, name)


def cpu_has_bf16() -> bool:
    """Without these instructions it is several times slower than float32."""
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def _side_of(settings: Mapping[str, Any]) -> float:
    """Of the images that a task's network sees. It is the same for all of an experiment's runs."""
    if "backbone" in settings:
        return settings.get("features", settings.get("network", settings))["input_size"] or math.inf
    return settings.get("data", {}).get("size", 0)


def reserved_bytes(*, tidy: bool = False) -> int:
    """What this process holds of its GPU, if it has one. `tidy` first gives back what is unused."""
    if not torch.cuda.is_initialized():
        return 0
    if tidy:
        gc.collect()
        torch.cuda.empty_cache()
    return torch.cuda.memory_reserved()


def usable_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)


def caught_up(device: torch.device) -> float:
    """The time, once the device has done all that is queued."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.monotonic()


def lacks_memory(error: BaseException | None) -> bool:
    """cuDNN and cuBLAS say so in plain errors of their own (pytorch#108645)."""
    if error is None:
        return False
    words = re.search("out of memory|unable to find an engine|ALLOC_FAILED", str(error))
    is_said = isinstance(error, RuntimeError) and words is not None
    return isinstance(error, torch.OutOfMemoryError) or is_said or lacks_memory(error.__context__)


def device_is_broken() -> bool:
    """After some faults, every further call to CUDA in the process fails."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, which initial weights draw from, for a block."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []), seeded_on_host(seed):
        torch.manual_seed(seed)
        yield
