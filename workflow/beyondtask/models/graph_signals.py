"""Networks of graph-signal layers, which share one set of translations."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from beyondtask.methods.translations import GraphSignalLayer, GraphTranslations, Temperature


class SignalClassifier(nn.Module):
    """Figure 10: layers with batch norm and ReLU, the mean over vertices, and a linear layer."""

    def __init__(
        self, translations: GraphTranslations, widths: Sequence[int], classes: int
    ) -> None:
        super().__init__()
        self.translations, self.head = translations, nn.Linear(widths[-1], classes)
        self.layers = nn.ModuleList(
            GraphSignalLayer(*pair, translations.k) for pair in pairwise(widths)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for width in widths[1:])

    def forward(self, signals: Tensor, temperature: Temperature) -> Tensor:
        """(batch, nodes, channels) to (batch, classes)."""
        for layer, norm in zip(self.layers, self.norms, strict=True):
            by_vertex = layer(self.translations(signals, temperature)).transpose(0, 1)
            signals = norm(by_vertex.flatten(0, 1)).relu().view_as(by_vertex).transpose(0, 1)
        return self.head(signals.transpose(0, 1).mean(0))


class VertexClassifier(nn.Module):
    """Layers with dropout and ReLU. The last is the head, which scores every vertex."""

    def __init__(
        self, translations: GraphTranslations, widths: Sequence[int], dropout: float
    ) -> None:
        super().__init__()
        self.translations, self.dropout = translations, nn.Dropout(dropout)
        self.layers = nn.ModuleList(
            GraphSignalLayer(*pair, translations.k) for pair in pairwise(widths)
        )

    def forward(self, features: Tensor, temperature: Temperature = 0) -> Tensor:
        """(nodes, features) to (nodes, classes)."""
        signal = features[None]
        for number, layer in enumerate(self.layers):
            signal = self.dropout(signal.relu() if number else signal)
            signal = layer(self.translations(signal, temperature))
        return signal[0]
