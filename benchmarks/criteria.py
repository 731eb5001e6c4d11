"""What Local Mixup and FIERCE add to a step of ResNet-18, at batch 64 on 32 x 32 images."""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from benchmarks.jobs import work_on
from benchmarks.timing import Measured, race
from beyondtask.models.classifier import Classifier
from beyondtask.models.normalise import Normalise
from beyondtask.models.resnet import body
from beyondtask.training.criteria import fierce, local_mixup, plain
from beyondtask.training.devices import choose_precision, place

_MIXUP = partial(local_mixup.Criterion, distance="inputs", alpha=3e-3)
CRITERIA: dict[str, Callable[[Classifier], nn.Module]] = {
    "Local Mixup": _MIXUP,
    "sampled Local Mixup": partial(_MIXUP, pairing="sampled"),
    "FIERCE": partial(fierce.Criterion, weight=0.3),
}


def step(device: str, criterion: str, width: int, rounds: int) -> Measured:
    on, generator = torch.device(device), torch.Generator(device)
    model = Classifier(Normalise([0.5] * 3, [0.25] * 3), *body(3, width), 10)
    ours, usual = CRITERIA[criterion](model).to(on), plain.Criterion(model)
    optimizer = torch.optim.SGD(place(model, on).parameters(), 0.01, momentum=0.9, fused=True)
    x, y = torch.rand(64, 3, 32, 32, device=on), torch.randint(10, (64,), device=on)

    precision = choose_precision(work_on(), on)

    def one(loss_of: nn.Module) -> None:
        optimizer.zero_grad()
        with precision():
            loss = loss_of(model, x, y, generator)
        loss.backward()
        optimizer.step()

    return race(partial(one, ours), partial(one, usual), rounds, warm_up=1)[0]
