"""The network of a job whose settings name one only if it is not the usual one."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from beyondtask.models import dense, resnet
from beyondtask.models.named import Given, body_of
from beyondtask.models.normalise import Normalise


def usual_body(
    facts: Mapping[str, Any], width: int, named: Mapping[str, Any] | None = None
) -> tuple[nn.Sequential, int]:
    """For the prepared dataset with these facts: a ResNet-18, or for a table a dense network."""
    channels, on_rows = len(facts["mean"]), "columns" in facts
    if named:
        body, dim = body_of(named, channels, on_rows=on_rows)
        return nn.Sequential(body), dim
    return (dense.body if on_rows else resnet.body)(channels, width)


def usual_parts(given: Given) -> tuple[nn.Module, nn.Sequential, int]:
    """The standardisation, the body, and its number of features."""
    settings, facts = given.settings, given.facts
    if "model" not in settings:
        return Normalise.of(facts, settings), *usual_body(facts, settings["width"])
    normalise, body, dim = given.parts()
    return normalise, nn.Sequential(body), dim
