"""The process that `check` starts. It reads checks as JSON, and prints what is wrong."""

import inspect
import json
import sys
import traceback
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from beyondtask.errors import InputError
from beyondtask.models.named import body_of, lazy_layers
from beyondtask.models.plan import FROM_TIMM
from beyondtask.models.settings import OUR_NETWORKS
from beyondtask.own_code import plugins
from beyondtask.training.own_code.check import FAULT

FORWARD = {"criterion": ("four", 5), "penalty": ("three", 4)}  # its arguments, and with `self`
ARGUMENTS = {"criterion": 1, "penalty": 1, "model": 1, "score": 2}  # that come before the options
BATCH = 3


def check(kind: str, module: str, options: dict[str, Any], **more: Any) -> None:
    if plugins.is_plugin(module):
        kind = "model" if kind == "backbone" else kind
        _check_signatures(kind, module, options)
    else:
        from beyondtask.models.fetch_weights import check_name  # late: timm is slow to load

        if module != FROM_TIMM:
            return check_name(module, pretrained=not more["has_file"])
        check_name(options["name"], pretrained=False, also=list(OUR_NETWORKS))
    if kind == "model" and "shape" in more:
        _check_network(module, options, *more["shape"], on_rows=more["rows"])
    return None


def _check_signatures(kind: str, name: str, options: dict[str, Any]) -> None:
    found = plugins.load(name)

    def fits(function: Callable[..., Any], what: str, count: int, **keywords: Any) -> None:
        try:
            inspect.signature(function).bind(*[None] * count, **keywords)
        except TypeError as error:
            given = f" with the options {', '.join(keywords)}" if keywords else ""
            raise plugins.breach(name, kind, f"cannot {what}{given}: {error}") from None

    if kind not in FORWARD:
        return fits(found, "be called", ARGUMENTS[kind], **options)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise plugins.breach(name, kind, "is not a subclass of nn.Module")
    for method in ("__init__", "forward"):
        if getattr(found, method) is getattr(nn.Module, method):
            raise plugins.breach(name, kind, f"has no `{method}`")
    fits(found, "be built", ARGUMENTS[kind], **options)
    in_words, count = FORWARD[kind]
    return fits(found.forward, f"take the {in_words} arguments of `forward`", count)


def _check_network(
    module: str, options: dict[str, Any], channels: int, size: int, *, on_rows: bool
) -> None:
    body, dim = body_of({"module": module, "options": options}, channels, on_rows=on_rows)
    lazy = lazy_layers(body)
    with torch.no_grad():
        features = body(torch.rand(BATCH, channels, size, size))
    if lazy:  # that batch has given them their sizes
        fault = f"has lazy layers. For this data, write {' and '.join(map(str, lazy))} instead"
        raise plugins.breach(module, "model", fault)
    if (shape := tuple(getattr(features, "shape", ()))) != (BATCH, dim):
        fault = f"says that it has {dim} features, but for {BATCH} samples gives the shape {shape}"
        raise plugins.breach(module, "model", fault)


def main() -> None:
    faults = []
    for given in json.load(sys.stdin):
        try:
            check(**given)
        except InputError as error:
            faults.append(str(error))
        except (Exception, SystemExit) as error:
            name = given["options"]["name"] if given["module"] == FROM_TIMM else given["module"]
            file = plugins.is_plugin(name) and plugins.source_of(name.partition(":")[0])
            own = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
            where = f" at line {own[-1].lineno} of {own[-1].filename}" if own else ""
            shape = given.get("shape", [None])
            on = f" for {shape[0]} channel(s) of {shape[1]} pixel(s) a side" if shape[0] else ""
            faults.append(f"{name} fails{on}{where}: {type(error).__name__}: {error}")
    if faults:
        print(f"\n{FAULT}" + "\n".join(dict.fromkeys(faults)))
        sys.exit(1)


if __name__ == "__main__":
    main()
