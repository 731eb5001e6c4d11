"""Job: copy a backbone's weights from the hub or a file, so that later jobs need neither."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from beyondtask.errors import InputError, some_of, suggest
from beyondtask.models.backbone import without_weights
from beyondtask.models.named import lazy_layers
from beyondtask.models.own_code import seeded_on_host
from beyondtask.own_code.plugins import breach, is_plugin
from beyondtask.pipeline.work import Work
from beyondtask.store.cards import unchanged_file

log = logging.getLogger(__name__)

CONFIG = ("architecture", "tag", "input_size", "fixed_input_size", "interpolation", "mean", "std")


def run(work: Work) -> dict[str, Any]:
    settings, file = work.task.settings, work.task.context["file"]
    name = settings["model"]
    if not is_plugin(name):
        check_name(name, pretrained=not file)
    with seeded_on_host(0):  # for what a user's function leaves to chance
        model: Any = without_weights(settings) if file or is_plugin(name) else _from_hub(name)
    if file:
        own = model.network if is_plugin(name) else model
        _load_file(own, name, file, settings["file_sha256"])
    if lazy_layers(model):
        raise breach(name, "model", "has lazy layers. Give their sizes, or a `weights` file")
    state = {key: value.contiguous().clone() for key, value in model.state_dict().items()}
    save_file(state, work.out / "weights.safetensors")
    config = {"mean": [0.0] * 3, "std": [1.0] * 3} if is_plugin(name) else model.pretrained_cfg
    return {key: config.get(key) for key in CONFIG}


def check_name(name: str, *, pretrained: bool, also: Sequence[str] = ()) -> None:
    choices = [*also, *timm.list_pretrained(), *timm.list_models(pretrained=False)]
    if name not in choices:
        raise InputError(f"timm has no model {name!r}: {suggest(name, choices)}.")
    if pretrained and not ((config := timm.get_pretrained_cfg(name)) and config.has_weights):
        raise InputError(f"timm has no pretrained weights for {name!r}. {_by_hand(name)}")


def _from_hub(name: str) -> nn.Module:
    try:
        return timm.create_model(name, pretrained=True, num_classes=0)
    except Exception as error:  # the hub's client has no common base for its errors
        if cut := _damaged_copy(name):
            raise InputError(
                f"{cut}, in the model hub's cache, is truncated or corrupt. Delete it, "
                "and run again to download it anew."
            ) from None
        raise InputError(f"could not download {name} ({error}). {_by_hand(name)}") from None


def _damaged_copy(name: str) -> str | None:
    config = timm.get_pretrained_cfg(name)
    repository = config and config.hf_hub_id
    cached = repository and try_to_load_from_cache(repository, "model.safetensors")
    if isinstance(cached, str):
        try:
            with safe_open(cached, "pt"):
                pass
        except SafetensorError:
            return str(Path(cached).resolve())
    return None


def _state_in(path: Path) -> dict[str, Any]:
    """timm takes a running average of the weights, if the file holds one."""
    averaged, last = (
        timm.models.load_state_dict(str(path), use_ema, weights_only=True)
        for use_ema in (True, False)
    )
    tensors = (name for name, value in averaged.items() if isinstance(value, torch.Tensor))
    if averaged.keys() != last.keys() or not all(averaged[n].equal(last[n]) for n in tensors):
        log.warning(
            "%s: its averaged weights (`model_ema` or `state_dict_ema`) are used. To use its "
            "others, save them alone.",
            path,
        )
    return {name: value for name, value in averaged.items() if name != "n_averaged"}


def _unwrapped(state: dict[str, Any], model: nn.Module) -> dict[str, Any]:
    """Training scripts put the weights under a key, and wrappers put a prefix on their names."""
    for key in ("model_state_dict", "model_state", "net", "network", "weights"):
        if isinstance(state.get(key), dict):
            state = state[key]
    own = model.state_dict().keys()
    first = next(iter(own))
    prefixes = (key.removesuffix(first) for key in state if key.endswith(f".{first}"))
    whole = [prefix for prefix in prefixes if all(prefix + key in state for key in own)]
    if first in state or not whole:
        return state
    if len(whole) > 1:
        raise ValueError(f"it holds several such networks, under {some_of(whole)} Save one alone")
    return {key.removeprefix(whole[0]): v for key, v in state.items() if key.startswith(whole[0])}


def _by_hand(name: str) -> str:
    return (
        "To supply the weights by hand, write the backbone as "
        f"{{model: {name}, weights: <a .safetensors or .pth file>}}."
    )


def _load_file(model: Any, name: str, source: str, sha256: str) -> None:
    """timm's own loading would leave the layers that a wrong file lacks at random, silently."""
    path = unchanged_file(source, sha256)
    try:
        state = _unwrapped(_state_in(path), model)
        if adapt := getattr(sys.modules[type(model).__module__], "checkpoint_filter_fn", None):
            state = adapt(state, model)
        missing, unexpected = model.load_state_dict(state, strict=False)
    except Exception as error:  # each file format fails in its own way
        raise InputError(f"{source} does not hold weights of {name}: {str(error)[:300]}") from None
    classifier = getattr(model, "pretrained_cfg", {}).get("classifier") or ()
    dropped = tuple(f"{n}." for n in ([classifier] if isinstance(classifier, str) else classifier))
    if wrong := missing + [key for key in unexpected if not key.startswith(dropped)]:
        raise InputError(f"{source} does not hold weights of {name}: {some_of(wrong, 3)} differ.")
