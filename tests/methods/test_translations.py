import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import conv1d, conv2d, cross_entropy, pad

from beyondtask.methods.graphs import grid, ring
from beyondtask.methods.grid_maps import reference_maps
from beyondtask.methods.translations import (
    GraphSignalLayer,
    GraphTranslations,
    annealed_temperature,
)
from beyondtask.models.graph_signals import SignalClassifier


@st.composite
def graphs(draw):
    """With isolated vertices, repeated edges and self loops."""
    nodes = draw(st.integers(1, 7))
    vertex = st.integers(0, nodes - 1)
    pairs = draw(st.lists(st.tuples(vertex, vertex), max_size=20))
    return torch.tensor(pairs, dtype=torch.long).view(-1, 2).T, nodes


def dense_operators(shifts, edge_index, temperature):
    """S as the thesis writes it, with the support taken from the caller's own edges."""
    nodes = shifts.num_nodes
    allowed = torch.eye(nodes, dtype=torch.bool, device=edge_index.device)
    allowed[tuple(edge_index)] = True
    logits = shifts.logits.new_zeros(shifts.k, nodes, nodes)
    logits[:, shifts.edges[0], shifts.edges[1]] = shifts.logits
    logits = logits.masked_fill(~allowed, -torch.inf)
    if temperature == 0:
        return (logits == logits.amax(2, keepdim=True)).to(logits.dtype)
    return (logits / temperature).softmax(2)


def assert_equals_the_dense_formula(edge_index, nodes, convention, temperature):
    torch.manual_seed(0)
    shifts = GraphTranslations(edge_index, nodes, 3, convention).double()
    torch.nn.init.normal_(shifts.logits)
    x = torch.randn(2, nodes, 4, dtype=torch.float64, device=edge_index.device).requires_grad_()
    operators = dense_operators(shifts, edge_index, temperature)
    formula = "kij,bjc->bikc" if convention == "pull" else "kij,bic->bjkc"
    found, expected = shifts(x, temperature), torch.einsum(formula, operators, x)
    torch.testing.assert_close(found, expected)
    inputs, direction = [x, shifts.logits][: 2 if temperature else 1], torch.randn_like(expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(output, inputs, direction) for output in (found, expected))
    )
    assert torch.equal(shifts.targets(), operators.argmax(2))


@given(graphs(), st.sampled_from(["pull", "push"]), st.sampled_from([0, 1e-3, 0.5, 100]))
def test_outputs_and_gradients_are_those_of_the_dense_formula(graph, convention, temperature):
    assert_equals_the_dense_formula(*graph, convention, temperature)


@pytest.mark.parametrize("convention", ["pull", "push"])
def test_each_device_agrees_with_the_formula_and_runs_in_bf16(device, convention):
    edges = torch.tensor(grid(4), device=device)
    assert_equals_the_dense_formula(edges, 16, convention, 0.5)
    model = SignalClassifier(GraphTranslations(edges, 16, 5, convention), (3, 8, 8), 2).to(device)
    with torch.autocast(device, torch.bfloat16):
        model(torch.randn(4, 16, 3, device=device), 1e-3).sum().backward()
    assert 0 < model.translations.logits.grad.abs().sum() < torch.inf


@pytest.mark.parametrize("convention", ["pull", "push"])
def test_in_bfloat16_a_hub_still_adds_up_all_of_its_neighbours(convention):
    """A running sum in bfloat16 would stop growing after about 256 equal terms."""
    torch.manual_seed(0)
    star = torch.stack([torch.arange(2000), torch.zeros(2000, dtype=torch.long)])
    shifts = GraphTranslations(torch.cat([star, star.flip(0)], 1), 2000, 2, convention)
    x, found = (1 + torch.rand(3, 2000, 16)).requires_grad_(), []
    for rounded in (True, False):
        with torch.autocast("cpu", torch.bfloat16, rounded):
            moved = shifts(x).float()
        found.append((moved, *torch.autograd.grad(moved.sum(), x)))
    torch.testing.assert_close(*found, rtol=0.02, atol=0)


@pytest.mark.parametrize("convention", ["pull", "push"])
def test_a_gpus_whole_matrices_give_the_outputs_and_gradients_of_the_edges(convention):
    torch.manual_seed(0)
    shifts = GraphTranslations(torch.randint(7, (2, 20)), 7, 3, convention)
    torch.nn.init.normal_(shifts.logits)
    rows, found = torch.randn(7, 4, requires_grad=True), []
    for move in (shifts._by_matrix, shifts._by_edges):
        moved = move(rows, shifts.weights(0.5))
        found.append((moved, *torch.autograd.grad(moved.square().sum(), (rows, shifts.logits))))
    torch.testing.assert_close(*found)


def test_a_temperature_in_a_tensor_is_as_good_as_the_number():
    shifts = GraphTranslations(ring(5), 5, 2)
    for temperature in (0.0, 0.5):
        assert shifts.weights(torch.tensor(temperature)).equal(shifts.weights(temperature))


def test_equal_logits_share_a_row_evenly_and_at_temperature_0_stay_put():
    shifts = GraphTranslations(grid(3), 9, k=1)
    rows = shifts(torch.eye(9)[None], 1e6)[0, :, 0]
    assert rows[0].tolist() == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3, 0, 0, 0, 0, 0])
    assert rows.amax(1)[[0, 1, 4]].tolist() == pytest.approx([1 / 3, 1 / 4, 1 / 5])
    assert (rows > 0).sum() == 9 + 24
    assert shifts.targets().tolist() == [list(range(9))]


def test_eq_6_pushes_where_a_convolution_pulls():
    signal = torch.tensor([[[1.0], [2.0], [3.0]]])
    pushed, pulled = (
        GraphTranslations.from_targets([[1, 2, 2]], convention)(signal, 0).flatten().tolist()
        for convention in ("push", "pull")
    )
    assert (pushed, pulled) == ([0, 1, 5], [2, 3, 3])


def test_ring_shifts_make_a_circular_convolution():
    shifts = GraphTranslations.from_targets((torch.arange(7) + torch.tensor([[-1], [0], [1]])) % 7)
    layer, x = GraphSignalLayer(2, 4, k=3), torch.randn(3, 7, 2)
    expected = conv1d(pad(x.mT, (1, 1), "circular"), layer.weight.permute(2, 1, 0), layer.bias)
    torch.testing.assert_close(layer(shifts(x, 0)), expected.mT)


def test_grid_shifts_make_a_convolution_that_repeats_the_border():
    taps = {"identity": (1, 1), "up": (0, 1), "down": (2, 1), "left": (1, 0), "right": (1, 2)}
    shifts = GraphTranslations.from_targets(np.stack([reference_maps(5)[name] for name in taps]))
    layer, images, kernel = GraphSignalLayer(2, 4), torch.randn(3, 2, 5, 5), torch.zeros(4, 2, 3, 3)
    for weight, (row, column) in zip(layer.weight, taps.values(), strict=True):
        kernel[..., row, column] = weight.T
    expected = conv2d(pad(images, [1] * 4, "replicate"), kernel, layer.bias)
    torch.testing.assert_close(layer(shifts(images.flatten(2).mT, 0)), expected.flatten(2).mT)


def test_what_is_stored_grows_with_the_edges_and_not_with_the_hub():
    spokes = torch.stack([torch.zeros(999, dtype=torch.long), torch.arange(1, 1000)])
    shifts, saved = GraphTranslations(torch.cat([spokes, spokes.flip(0)], 1), 1000, k=2), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()), lambda t: t):
        shifts(torch.randn(1, 1000, 4, requires_grad=True))
    assert max(saved) == 2 * (1000 + 2 * 999)


def test_planted_shifts_are_recovered_on_a_ring_whose_vertices_are_shuffled():
    """The class is a motif of three values, at any place. Only their order tells two apart."""
    torch.manual_seed(0)
    nodes, steps = 12, 400
    vertex_at = torch.randperm(nodes)
    motifs = torch.tensor([[1.0, 2, 3], [3, 2, 1], [2, 3, 1], [1, 3, 2], [2, 1, 3], [3, 1, 2]])
    shifts = GraphTranslations(vertex_at[ring(nodes)], nodes, k=3)
    model = SignalClassifier(shifts, (1, 24), len(motifs))
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for step in range(steps):
        labels, starts = torch.randint(len(motifs), (128,)), torch.randint(nodes, (128, 1))
        places = vertex_at[(starts + torch.arange(3)) % nodes]
        signals = (0.3 * torch.randn(128, nodes)).scatter_add(1, places, motifs[labels])
        scores = model(signals[..., None], annealed_temperature(step, steps, 10, 0.1))
        optimizer.zero_grad()
        cross_entropy(scores, labels).backward()
        optimizer.step()
    planted = {tuple(vertex_at.roll(by).tolist()) for by in (-1, 0, 1)}
    assert {tuple(row) for row in shifts.targets()[:, vertex_at].tolist()} == planted


def test_the_temperature_falls_by_the_same_factor_at_each_step():
    found = [annealed_temperature(step, 3, 10, 0.01) for step in range(4)]
    assert found == pytest.approx([10, 1, 0.1, 0.01])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GraphTranslations([[0, 1], [1, 2], [2, 0]], 3), r"shape \(2, edges\)"),
        (lambda: GraphTranslations([[1], [3]], 3), "0 to 2, but an edge has 3"),
        (lambda: GraphTranslations([[-1], [0]], 3), "an edge has -1"),
        (lambda: GraphTranslations([[0.5], [1]], 3), "vertex numbers"),
        (lambda: GraphTranslations(ring(3), 3, k=0), "k ≥ 1"),
        (lambda: GraphTranslations(ring(3), 3, convention="pul"), "'pull' or 'push'"),
        (lambda: GraphTranslations(ring(3), 3)(torch.ones(2, 4, 3)), r"\(batch, 3, channels\)"),
        (lambda: GraphTranslations(ring(3), 3)(torch.ones(2, 3, 1), -1), "at least 0"),
        (lambda: GraphSignalLayer(2, 4)(torch.ones(1, 3, 2)), r"\(batch, nodes, 5, 2\)"),
        (lambda: annealed_temperature(1, 10, 1, 0), "positive"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
