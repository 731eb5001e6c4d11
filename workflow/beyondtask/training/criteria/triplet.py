"""The triplet loss max(d(x, p) − d(x, n) + margin, 0) between features of unit length.

It is the mean over all the triplets of a batch. The head learns by cross-entropy without moving the
features, so that the network can still be scored on its own labels.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from beyondtask.models.classifier import Classifier


class Criterion(nn.Module):
    def __init__(self, model: Classifier, margin: float) -> None:
        super().__init__()
        self.margin = margin

    def forward(self, model: Classifier, x: Tensor, y: Tensor, _: torch.Generator) -> Tensor:
        features = model.features(x)
        with torch.autocast(x.device.type, enabled=False):
            unit = normalize(features.float(), dim=1)
            distances = (2 - 2 * unit @ unit.T).clamp(min=1e-6).sqrt()
        same = y[:, None] == y
        positive = same & ~torch.eye(len(y), dtype=torch.bool, device=y.device)
        triplets = positive[:, :, None] & ~same[:, None]
        losses = (distances[:, :, None] - distances[:, None] + self.margin).relu()
        triplet = (losses * triplets).sum() / triplets.sum().clamp(min=1)
        return triplet + cross_entropy(model.head(features.detach()), y)
