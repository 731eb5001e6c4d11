"""FIERCE: the entropy of a batch of features, estimated with fixed anchors (Section 4.3)."""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

__all__ = ["FeatureEntropy"]

Similarity = Literal["auto", "cosine", "dot", "euclidean"]

# The default scale puts the best anchor this far ahead of the second, on average. Gumbel noise has
# a standard deviation of 1.3: much less lets it hide a collapse, and much more leaves no gradient.
_LEAD_IN_LOGITS = 3.0
_PROBES = 1024
_SHORTEST_NORM = 1e-6


class FeatureEntropy(nn.Module):
    """H = −Σᵢ pᵢ log₂ pᵢ, where pᵢ is the share of a batch that falls to anchor i.

    Train on `cross_entropy(logits, y) - weight * entropy(features)`, with features of shape
    (batch, `dim`). Each sample draws an anchor from softmax(`scale` · similarity), by the
    straight-through Gumbel-softmax of Eq 34. By default `scale` is high enough for a collapse to
    show, and `temperature`, which shapes only the gradient, lets that reach a quarter of the
    anchors. At 1 it would reach only the best few, and be noisy enough to stall training.

    `similarity` is "cosine", "dot", or "euclidean" (minus the squared distance); "auto" is cosine,
    or Euclidean when `dim` is 1. Each coordinate of the anchors is uniform on `span`. Euclidean
    anchors must cover the features: the default is ±10 in one dimension and ±2 in more.

    −p log p is infinitely steep at 0, so an empty anchor gets the slope of −p log(p + `floor`).
    That too shapes only the gradient. The default is one sample's share of the batch. The author's
    code has 1e-21, which makes the gradient 9 to 30 times larger, and so calls for another λ.

    >>> entropy, spread = FeatureEntropy(dim=1), torch.tensor([-6.0, -2.0, 2.0, 6.0])
    >>> entropy.hard(spread).item(), entropy.hard(torch.ones(4)).item()
    (2.0, 0.0)
    """

    anchors: Tensor  # (anchors, dim)

    def __init__(
        self,
        dim: int,
        anchors: int = 100,
        similarity: Similarity = "auto",
        scale: float | None = None,
        seed: int = 0,
        *,
        span: tuple[float, float] | None = None,
        temperature: float | None = None,
        floor: float | None = None,
    ) -> None:
        super().__init__()
        if dim < 1 or anchors < 2:
            raise ValueError(f"expected dim ≥ 1 and anchors ≥ 2, not {dim} and {anchors}")
        for name, value in (("scale", scale), ("temperature", temperature), ("floor", floor)):
            if value is not None and not 0 < value < math.inf:
                raise ValueError(f"{name} must be positive and finite, not {value}")
        self.similarity, self.floor = _resolved(similarity, dim), floor
        reach = 1 if self.similarity != "euclidean" else 10 if dim == 1 else 2
        low, high = self.span = (-reach, reach) if span is None else span
        if not -math.inf < low < high < math.inf:
            raise ValueError(f"span must be (low, high), finite and with low < high, not {span}")

        # A Latin hypercube is uniform too, and leaves no wide gaps in one dimension.
        generator = torch.Generator().manual_seed(seed)
        order, within = torch.rand(2, anchors, dim, generator=generator, device="cpu")
        shares = (order.argsort(0) + within) / anchors
        self.register_buffer("anchors", low + (high - low) * shares)
        leads = self._typical_leads(generator)
        self.scale = scale or _LEAD_IN_LOGITS / leads[1]
        self.temperature = temperature or max(1.0, self.scale * leads[anchors // 4])

    def forward(self, features: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """In bits: a differentiable scalar, at most log₂ min(batch, anchors)."""
        noisy = self._noisy_logits(features, generator)
        soft = (noisy / self.temperature).softmax(1).mean(0)
        return _bits(_shares(noisy) + (soft - soft.detach()), len(noisy), self.floor)

    @torch.no_grad()
    def hard(self, features: Tensor) -> Tensor:
        """The same with each sample at its most similar anchor (Eq 33): no noise, no gradient."""
        similarities = self._similarities(features)
        bits = _bits(_shares(similarities), len(similarities))
        return torch.where(similarities.isfinite().all(), bits, math.nan)

    def extra_repr(self) -> str:
        count, dim = self.anchors.shape
        return f"dim={dim}, anchors={count}, similarity={self.similarity!r}, scale={self.scale:.4g}"

    def _noisy_logits(self, features: Tensor, generator: torch.Generator | None) -> Tensor:
        logits = self.scale * self._similarities(features)
        device = generator.device if generator else logits.device
        waits = torch.empty_like(logits, device=device).exponential_(generator=generator)
        return logits - waits.to(logits.device).clamp(min=1e-20).log()

    def _similarities(self, features: Tensor) -> Tensor:
        """(batch, anchors), up to a constant per sample. Never in half precision."""
        dim = self.anchors.shape[1]
        x = features[:, None] if features.ndim == dim == 1 else features
        if x.ndim != 2 or x.shape[1] != dim or not len(x):
            raise ValueError(
                f"expected features of shape (batch, {dim}), not {tuple(features.shape)}"
            )
        x = x.to(torch.promote_types(x.dtype, torch.float32))
        anchors = self.anchors.to(x)
        with torch.autocast(x.device.type, enabled=False):
            if self.similarity == "euclidean":
                centre = anchors.mean(0)
                x, anchors = x - centre, anchors - centre
                return 2 * x @ anchors.T - anchors.square().sum(1)
            if self.similarity == "cosine":
                # A zero vector is as near one anchor as any other, so noise would spread dead
                # features evenly. They all take the first anchor instead.
                is_zero = x.detach().norm(dim=1, keepdim=True) < _SHORTEST_NORM
                x, anchors = normalize(torch.where(is_zero, anchors[0], x)), normalize(anchors)
            return x @ anchors.T

    def _typical_leads(self, generator: torch.Generator) -> list[float]:
        """How far the best anchor's similarity is ahead of each, from the best to the worst.

        For features that fill the span (Euclidean), or else are standard normal.
        """
        probes = torch.empty(_PROBES, self.anchors.shape[1], device="cpu")
        if self.similarity == "euclidean":
            probes.uniform_(*self.span, generator=generator)
        else:
            probes.normal_(generator=generator)
        ranked = self._similarities(probes).sort(descending=True).values
        return (ranked[:, :1] - ranked).mean(0).tolist()


def _resolved(similarity: Similarity, dim: int) -> Similarity:
    if similarity == "auto":
        return "euclidean" if dim == 1 else "cosine"
    if similarity not in ("cosine", "dot", "euclidean"):
        raise ValueError(f"similarity is auto, cosine, dot or euclidean, not {similarity!r}")
    if similarity == "cosine" and dim == 1:
        raise ValueError("the cosine of a one-dimensional feature is only its sign; use euclidean")
    return similarity


def _shares(scores: Tensor) -> Tensor:
    chosen = scores.argmax(1, keepdim=True)
    return torch.zeros_like(scores).scatter_(1, chosen, 1).mean(0)


def _bits(shares: Tensor, samples: int, floor: float | None = None) -> Tensor:
    # Every slope is less by that of p · 1 / ln 2, which cancels because the shares sum to 1.
    # A floor above one sample's share would reach the anchors that are not empty, and alter H.
    empty = min(floor or 1, 1 / samples) / math.e
    return 0.0 - (shares * shares.detach().clamp(min=empty).log2()).sum()
