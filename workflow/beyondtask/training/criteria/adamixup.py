"""AdaMixup (Guo, Mao and Zhang, 2019): Mixup that learns where on each segment it may mix.

A policy network gives each pair an interval [a, a + Δ] to draw λ from. A discriminator on the
classifier's features tells mixtures from real samples. Both lower its loss, so the policy moves to
mixtures that cannot be taken for real data. The loss adds that to the mean cross-entropy of the
real and the mixed samples. Its weights, and where its gradient flows, follow the authors' code.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from beyondtask.models.classifier import Classifier
from beyondtask.training.criteria.smoothing import smoothed

LEAST_SHARE = 0.01  # of either sample, for a pair to count as mixed


class Criterion(nn.Module):
    def __init__(self, model: Classifier, smoothing: float = 0) -> None:
        super().__init__()
        self.smoothing = smoothing
        self.encoder = nn.Sequential(
            nn.Conv2d(len(model.get_buffer("normalise.mean")), 16, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        )
        self.policy = nn.Linear(32, 3)
        nn.init.zeros_(self.policy.weight)
        nn.init.zeros_(self.policy.bias)
        self.discriminator = nn.Linear(model.head.in_features, 1)

    def forward(
        self, model: Classifier, x: Tensor, y: Tensor, generator: torch.Generator
    ) -> Tensor:
        partners = torch.randperm(len(x), generator=generator, device=x.device)
        start, width = self._intervals(model, x, partners)
        share = start + width * torch.rand(len(x), generator=generator, device=x.device)
        mixed = x[partners].lerp(x, share[:, None, None, None])

        features = model.features(torch.cat([x, mixed]))
        on_real, on_mixed = model.head(features).chunk(2)
        own, theirs = (smoothed(on_mixed, t, self.smoothing, "none") for t in (y, y[partners]))
        real_score, mixed_score = self.discriminator(features).float().chunk(2)
        intrusion = (2 * softplus(real_score).mean() + softplus(-mixed_score).mean()) / 3
        # Through the labels, the policy would learn that pure ones are easiest, and stop mixing.
        of_mixed = theirs.lerp(own, share.detach()).mean()
        return (smoothed(on_real, y, self.smoothing) + of_mixed) / 2 + intrusion

    @torch.no_grad()
    def effective_share(self, model: Classifier, x: Tensor, _: Tensor) -> float:
        """The share of pairs that are mixed at all. Near 0 this is plain training."""
        start, width = self._intervals(model, x, torch.arange(len(x), device=x.device).roll(1))
        middle = start + width / 2
        return (torch.minimum(middle, 1 - middle) > LEAST_SHARE).float().mean().item()

    def _intervals(self, model: Classifier, x: Tensor, partners: Tensor) -> tuple[Tensor, Tensor]:
        standard = model.normalise(x)
        # At unit length, so that the policy cannot rush to λ = 0 or 1, whence no gradient leads
        # back, before the discriminator has learned anything.
        pair = normalize(self.encoder(standard + standard[partners]).float())
        start, width, _ = self.policy(pair).float().softmax(1).T
        return start, width
