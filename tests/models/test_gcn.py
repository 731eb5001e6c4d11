import pytest
import torch

from beyondtask.models.gcn import Gcn


@pytest.mark.parametrize("links", [[(0, 1), (1, 0), (1, 2), (2, 1)], []])
def test_a_gcn_is_the_dense_formula_which_without_edges_is_an_mlp(links):
    torch.manual_seed(0)
    edges, adjacency = torch.tensor(links, dtype=torch.long).view(-1, 2).T, torch.eye(4)
    adjacency[tuple(edges)] = 1
    scale = adjacency.sum(1).rsqrt()
    smooth = scale[:, None] * adjacency * scale
    model, x = Gcn(edges, 4, (5, 6, 3), dropout=0.5).eval(), torch.randn(4, 5)
    first, second = (torch.nn.init.normal_(bias) for bias in model.biases)
    hidden = (smooth @ model.layers[0](x) + first).relu()
    torch.testing.assert_close(model(x), smooth @ model.layers[1](hidden) + second)
