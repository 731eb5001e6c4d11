"""Local Mixup (Chapter 3): Mixup in which distant pairs count less, or not at all.

    L = Σ W[i, j] ℓ(f(λ xᵢ + (1 − λ) xⱼ), λ yᵢ + (1 − λ) yⱼ)                            (Eq 7)

>>> model, mix = torch.nn.Linear(4, 3), LocalMixup()
>>> mix(model, torch.randn(8, 4), torch.randint(3, (8,))).backward()
"""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Real
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from beyondtask.methods.lipschitz import lipschitz_lower_bound

__all__ = ["LocalMixup", "lipschitz_lower_bound"]

_NO_PARTNER, _IGNORED = -1, -100
_ROUNDING = 1e-5
_PARAMETER_OF = {
    "exponential": "alpha",
    "threshold": "epsilon",
    "knn": "k",
    "complete": None,
    "constant": "weight",
}


@dataclass(frozen=True)
class LocalMixup:
    """A loss: call it with a model, inputs (batch, ...) and targets (batch, ...).

    The graph is built on each batch, from the Euclidean distances d between its inputs:

    - "exponential": W = exp(−`alpha` d). With `alpha` = 0 this is Mixup. By default `alpha` is
      "auto", which suits inputs of any scale: `locality` over the standard deviation of the batch's
      distances. These are then counted from the shortest, or a sample that is paired with itself
      would outweigh all the others.
    - "threshold": W = 1 if d ≤ `epsilon`. At 0 this is plain training, and at ∞ Mixup.
    - "knn": W = 1 for a sample itself and its `k` nearest others. This is not symmetric.
    - "complete": W = 1, which is Mixup.
    - "constant": W = `weight`, without normalising. It is the control for `normalize=False`,
      where small weights also act as a lower learning rate.

    Args:
        beta: λ is drawn once a batch, from Beta(beta, beta).
        loss: ℓ(outputs, targets), with a value per sample. Integer targets are class numbers, and
            their two losses are mixed; floating-point ones (probabilities, or values to regress)
            are themselves mixed.
        pairing: "weighted" takes partners from one permutation and weights each pair's loss by W.
            "sampled" draws each partner, which may be the sample itself, in proportion to W.
        classes: "same" or "different" keeps only the pairs within, or between, classes.
        normalize: divide by the sum of the weights, rather than by the size of the batch.
        embed: measure distances between `embed(x)`, such as a network's features, with no gradient.

    A batch in which no pair has weight gives a loss and a gradient of zero. The class number −100
    is ignored, as in torch.
    """

    graph: Literal["exponential", "threshold", "knn", "complete", "constant"] = "exponential"
    _: KW_ONLY
    alpha: float | Literal["auto"] | None = None
    locality: float = 1.0
    epsilon: float | None = None
    k: int | None = None
    weight: float | None = None
    beta: float = 1.0
    loss: Callable[[Tensor, Tensor], Tensor] | None = None
    pairing: Literal["weighted", "sampled"] = "weighted"
    classes: Literal["any", "same", "different"] = "any"
    normalize: bool = True
    embed: Callable[[Tensor], Tensor] | None = None

    def __post_init__(self) -> None:
        for name, choices in (
            ("graph", tuple(_PARAMETER_OF)),
            ("pairing", ("weighted", "sampled")),
            ("classes", ("any", "same", "different")),
        ):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")
        if self.graph == "exponential" and self.alpha is None:
            object.__setattr__(self, "alpha", "auto")
        if self.locality != 1 and self.alpha != "auto":
            raise ValueError('`locality` is for alpha="auto"')
        for name in filter(None, _PARAMETER_OF.values()):
            if (getattr(self, name) is None) == (name == _PARAMETER_OF[self.graph]):
                verb = "needs" if getattr(self, name) is None else "does not take"
                raise ValueError(f"the {self.graph} graph {verb} `{name}`")
        for name, valid, expected in (
            (
                "alpha",
                self.alpha in (None, "auto") or _is_rate(self.alpha),
                "finite and at least 0",
            ),
            ("locality", _is_rate(self.locality), "finite and at least 0"),
            ("epsilon", self.epsilon is None or self.epsilon >= 0, "at least 0"),
            ("k", self.k is None or (self.k >= 1 and self.k % 1 == 0), "a whole number from 1"),
            ("weight", self.weight is None or 0 < self.weight < math.inf, "positive"),
            ("beta", 0 < self.beta < math.inf, "positive"),
        ):
            if not valid:
                raise ValueError(f"{name} must be {expected}, not {getattr(self, name)}")

    def __call__(
        self,
        model: Callable[[Tensor], Tensor],
        x: Tensor,
        y: Tensor,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        if not x.is_floating_point() or x.ndim < 2 or len(x) == 0 or y.shape[:1] != x.shape[:1]:
            raise ValueError(
                "expected floating-point inputs (batch, ...) and as many targets, "
                f"not {x.dtype} {tuple(x.shape)} and {tuple(y.shape)}"
            )
        partners = self._draw_partners(x, y, generator)
        return self.with_draws(model, x, y, partners, self._draw_share(generator, x.device))

    def with_draws(
        self,
        model: Callable[[Tensor], Tensor],
        x: Tensor,
        y: Tensor,
        partners: Tensor,
        share: Tensor,
    ) -> Tensor:
        """The loss for given partners (batch,) and λ. It uses no chance, so it can be vmapped."""
        partners, weights = self._weigh(x, y, partners)
        outputs = model(x[partners].lerp(x, share.to(x.dtype)))
        if y.is_floating_point():
            losses = self._losses(outputs, y[partners].lerp(y, share.to(y.dtype)))
        else:
            theirs, own = self._losses(outputs, y[partners]), self._losses(outputs, y)
            losses = (1 - share) * theirs + share * own
            # As in `cross_entropy`, an ignored label counts in neither the sum nor its divisor.
            ignored = (y == _IGNORED).reshape(len(y), -1).to(weights.dtype).mean(1)
            if self.normalize and self.weight is None:
                ignored = len(y) * weights * ((1 - share) * ignored[partners] + share * ignored)
            losses = losses / (1 - ignored.mean()).clamp(min=1e-6)
        return (weights * losses).sum()

    @torch.no_grad()
    def effective_share(self, x: Tensor, y: Tensor) -> float:
        """The share of a batch's n pairs that count: Kish's (ΣW)² / (n ΣW²), without self pairs.

        Near 1 the graph does nothing, and this is Mixup. Near 0 few pairs are left to learn from.
        """
        everyone = torch.arange(len(x), device=x.device).expand(len(x), -1)
        log_weights = self._log_weights(x, y, everyone)[everyone != everyone.T]
        squares = log_weights.double().softmax(0).square().sum()
        return (1 / (len(log_weights) * squares)).nan_to_num(0).item()

    @torch.no_grad()
    def _draw_partners(self, x: Tensor, y: Tensor, generator: torch.Generator | None) -> Tensor:
        drawn_on = generator.device if generator else x.device
        if self.pairing == "weighted":
            return torch.randperm(len(x), generator=generator, device=drawn_on).to(x.device)
        table = self._log_weights(x, y, torch.arange(len(x), device=x.device).expand(len(x), -1))
        noise = torch.rand(table.shape, generator=generator, device=drawn_on).to(x.device)
        partners = (table - (-noise.clamp(min=1e-30).log()).log()).argmax(1)  # the Gumbel trick
        return partners.masked_fill(table.isinf().all(1), _NO_PARTNER)

    @torch.no_grad()
    def _weigh(self, x: Tensor, y: Tensor, partners: Tensor) -> tuple[Tensor, Tensor]:
        """The partners that are really used, and each pair's weight in the loss."""
        rows = torch.arange(len(x), device=x.device)
        if self.pairing == "sampled":
            log_weights = torch.where(partners == _NO_PARTNER, -math.inf, 0)
        else:
            if self.epsilon == 0:  # Eq 7 keeps the self pairs, which a permutation all but misses
                partners = rows
            log_weights = self._log_weights(x, y, partners[:, None])[:, 0]

        if self.normalize and self.weight is None:
            weights = log_weights.softmax(0).nan_to_num(0)  # in logs, far pairs cannot underflow
        else:
            weights = log_weights.exp() * (self.weight or 1) / len(x)
        # A discarded mixture must not reach the statistics of batch norm.
        return torch.where(log_weights > -math.inf, partners, rows), weights

    def _log_weights(self, x: Tensor, y: Tensor, candidates: Tensor) -> Tensor:
        """log W[i, candidates[i, :]], with −∞ where there is no edge."""
        log_weights = torch.zeros(candidates.shape, device=x.device)
        if isinstance(self.alpha, str):
            log_weights = -self.locality * _in_deviations(self._distances(x, candidates))
        elif self.alpha is not None:
            log_weights = -self.alpha * self._distances(x, candidates)
        elif self.epsilon is not None:
            log_weights = log_weights.masked_fill(
                self._distances(x, candidates) > self.epsilon, -math.inf
            )
        elif self.k is not None:
            everyone = torch.arange(len(x), device=x.device).expand(len(x), -1)
            distances = self._distances(x, everyone).fill_diagonal_(-1)
            ranks = distances.argsort(dim=1, stable=True).argsort(dim=1)
            log_weights = log_weights.masked_fill(ranks.gather(1, candidates) > self.k, -math.inf)
        if self.classes != "any":
            labels = _class_numbers(y)
            same = labels[:, None] == labels[candidates]
            log_weights = log_weights.masked_fill(same != (self.classes == "same"), -math.inf)
        return log_weights

    def _distances(self, x: Tensor, candidates: Tensor) -> Tensor:
        points = (x if self.embed is None else self.embed(x)).reshape(len(x), -1)
        points = points.to(torch.promote_types(points.dtype, torch.float32))
        if candidates.shape[1] == 1:
            return (points - points[candidates[:, 0]]).norm(dim=1, keepdim=True)
        # By matrix products, a sample's distance to itself would not be exactly 0.
        return torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")

    def _draw_share(self, generator: torch.Generator | None, device: torch.device) -> Tensor:
        """λ. This is the sampler behind `torch.distributions.Beta`, which takes no generator."""
        drawn_on = generator.device if generator else device
        shape = torch.full((2,), self.beta, dtype=torch.float64, device=drawn_on)
        return torch._sample_dirichlet(shape, generator)[0].to(device, torch.float32)

    def _losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        losses = (self.loss or partial(cross_entropy, reduction="none"))(outputs, targets)
        if losses.shape[:1] != targets.shape[:1]:
            raise ValueError(
                f"`loss` must give a value per sample, as with reduction='none', not the shape "
                f"{tuple(losses.shape)} for {len(targets)} samples"
            )
        return losses.reshape(len(targets), -1).mean(1)


def _is_rate(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def _in_deviations(distances: Tensor) -> Tensor:
    """How far each exceeds the shortest, among those between samples that differ."""
    differ = distances > 0
    count = differ.sum().clamp(min=1)
    mean = distances.sum() / count
    deviation = (((distances - mean) * differ).square().sum() / count).sqrt()
    excess = (distances - distances.masked_fill(~differ, math.inf).amin()).clamp(min=0)
    # Distances that differ only by rounding are all alike.
    return torch.where(deviation > _ROUNDING * mean, excess / deviation, 0)


def _class_numbers(y: Tensor) -> Tensor:
    if y.ndim != 1 + y.is_floating_point():
        raise ValueError(
            "`classes` needs class numbers (batch,) or probabilities (batch, classes), "
            f"not {y.dtype} {tuple(y.shape)}"
        )
    return y.argmax(1) if y.is_floating_point() else y
