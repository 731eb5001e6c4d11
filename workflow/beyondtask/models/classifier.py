"""A classifier whose features can be read on their own."""

from torch import Tensor, nn


class Classifier(nn.Module):
    def __init__(self, normalise: nn.Module, body: nn.Module, dim: int, classes: int) -> None:
        super().__init__()
        self.normalise, self.body, self.head = normalise, body, nn.Linear(dim, classes)

    def features(self, images: Tensor) -> Tensor:
        return self.body(self.normalise(images))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))
