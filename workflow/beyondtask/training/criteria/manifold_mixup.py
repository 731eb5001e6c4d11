"""Manifold Mixup (Verma et al., 2019): mix at one layer, which is drawn for each batch.

It is the input, the end of a stage of the body, or the features. A stage ends where the number of
values changes.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from beyondtask.models.classifier import Classifier
from beyondtask.models.named import UsersBody
from beyondtask.training.criteria.mixing import draw, mixed_loss

Layer = Callable[[Tensor], Tensor]


class Criterion(nn.Module):
    def __init__(self, model: Classifier, beta: float, smoothing: float = 0) -> None:
        super().__init__()
        self.beta, self.smoothing, self._places = beta, smoothing, list[int]()

    def forward(
        self, model: Classifier, x: Tensor, y: Tensor, generator: torch.Generator
    ) -> Tensor:
        layers, x = list(_layers(model.body)), model.normalise(x)
        self._places = self._places or _places(model, layers, x)
        partners, share = draw(len(x), self.beta, generator)
        chosen = torch.randint(len(self._places), (), generator=generator, device=x.device)
        # Every place mixes, all but one with λ = 1, so that a recorded step serves for any draw.
        layers.append(model.head)
        for at, layer in enumerate(layers):
            if at in self._places:
                own = torch.where(chosen == self._places.index(at), share, 1)
                x = x[partners].lerp(x, own.to(x.dtype))
            x = layer(x)
        return mixed_loss(x, y, partners, share, self.smoothing)


def _layers(body: nn.Module) -> Iterator[Layer]:
    """Only an `nn.Sequential` can be taken apart. Any other network is one layer."""
    if isinstance(body, UsersBody):
        yield body.prepared
        body = body.network
    if type(body) is nn.Sequential:
        yield from (layer for part in body for layer in _layers(part))
    else:
        yield body


@torch.no_grad()
def _places(model: Classifier, layers: list[Layer], x: Tensor) -> list[int]:
    """The layers before which it may mix. Finding them moves no statistic and draws nothing."""
    was_training, sizes = model.training, [x.numel()]
    model.eval()
    for layer in layers:
        x = layer(x)
        sizes.append(x.numel())
    model.train(was_training)
    ends = [at for at in range(len(layers)) if sizes[at] != sizes[at + 1]]
    return sorted({0, *ends[1:], len(layers)})
