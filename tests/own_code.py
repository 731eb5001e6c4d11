"""A user's file, with the habits that such files have."""

MINE = """
import torch
from torch import nn
from torch.nn.functional import cross_entropy, relu

FLOOR = 0.0


def length(features):
    return features.square().mean() + FLOOR


class Penalty(nn.Module):
    def __init__(self, model, strength=0.1, weight="unused"):
        super().__init__()
        self.model, self.strength, self.mix, self.entropy = model, strength, 0.5, 1
        self.centre = nn.Parameter(torch.randn(model.head.in_features))

    def forward(self, model, x, y, generator):
        noise = torch.randn(x.shape, generator=generator, device=x.device).view(len(x), -1)
        features = model.features((x.view(len(x), -1) + 0.01 * noise).view(x.shape))
        loss = cross_entropy(model.head(features), y)
        return loss + self.strength * length(features - self.centre)


class Net(nn.Module):
    def __init__(self, channels, width):
        super().__init__()
        self.first, self.pool = nn.Conv2d(channels, width, 3), nn.AdaptiveAvgPool2d(2)

    def forward(self, x):
        return relu(self.pool(self.first(x)).view(len(x), -1))


def small(channels, width=4):
    return Net(channels, width), 4 * width


def rows(features, width=8):
    return nn.Sequential(nn.Linear(features, width), nn.ReLU()), width


def spread(features, labels, sign=1):
    return sign * features.var(0).sum()


if __name__ == "__main__":
    print(Penalty, small)
"""
