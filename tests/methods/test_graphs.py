import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beyondtask.methods import graphs
from beyondtask.methods.grid_maps import distances, random_maps, reference_maps


def pairs(edges):
    return set(map(tuple, edges.T.tolist()))


@given(st.integers(3, 8))
def test_rings_grids_and_laplacians_are_those_of_networkx(size):
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(size, size), ordering="sorted")
    for ours, theirs in ((graphs.ring(size), nx.cycle_graph(size)), (graphs.grid(size), grid)):
        assert pairs(ours) == set(theirs.to_directed().edges)
        expected = nx.laplacian_matrix(theirs, range(len(theirs))).toarray()
        assert np.array_equal(graphs.laplacian(ours, len(theirs)), expected)


def test_neighbours_are_the_most_similar_others_in_both_directions():
    places = np.array([0, 1, 3, 10])
    edges = graphs.nearest_neighbours(-np.abs(places[:, None] - places), 1)
    assert pairs(edges) == {(0, 1), (1, 0), (1, 2), (2, 1), (2, 3), (3, 2)}


def test_the_ring_has_the_frequencies_of_the_discrete_fourier_transform():
    frequencies, basis = graphs.fourier_basis(graphs.ring(6), 6)
    assert frequencies == pytest.approx(np.sort(2 - 2 * np.cos(2 * np.pi * np.arange(6) / 6)))
    assert basis * frequencies @ basis.T == pytest.approx(graphs.laplacian(graphs.ring(6), 6))
    assert basis[:, 0] == pytest.approx(6**-0.5)


@given(st.integers(0, 6))
def test_the_spectral_translation_is_a_shift_in_the_basis_of_the_oriented_ring(vertex):
    signal = np.random.default_rng(0).normal(size=(7, 2))
    basis = np.fft.ifft(np.eye(7), norm="ortho")
    found = graphs.spectral_translation(signal, vertex, basis)
    assert found == pytest.approx(np.roll(signal, vertex, axis=0))


def test_on_a_grid_the_spectral_translation_keeps_the_mean_but_not_the_length():
    signal = np.random.default_rng(0).random((16, 1))
    found = graphs.spectral_translation(signal, 5, graphs.fourier_basis(graphs.grid(4), 16)[1])
    assert found.mean() == pytest.approx(signal.mean())
    assert found.std() != pytest.approx(signal.std(), rel=1e-3)


def test_reference_maps_stay_put_at_the_border_and_on_the_middle_line():
    maps = {name: targets.tolist() for name, targets in reference_maps(3).items()}
    assert maps["up"] == [0, 1, 2, 0, 1, 2, 3, 4, 5]
    assert maps["right"] == [1, 2, 2, 4, 5, 5, 7, 8, 8]
    assert maps["vertical contraction"] == [3, 4, 5] * 3
    assert reference_maps(4)["horizontal contraction"][:4].tolist() == [1, 2, 1, 2]
    assert reference_maps(5)["horizontal dilation"][:5].tolist() == [0, 0, 2, 4, 4]


@given(st.integers(4, 9))
def test_references_follow_edges_and_each_is_nearest_to_itself(side):
    maps = np.stack(list(reference_maps(side).values()))
    arrows = {(source, target) for one in maps for source, target in enumerate(one.tolist())}
    assert arrows == pairs(graphs.grid(side)) | {(vertex, vertex) for vertex in range(side**2)}
    apart = distances(maps, side)
    assert np.array_equal(apart == 0, np.eye(9))
    assert apart[0, 1] == side * (side - 1)


def test_random_maps_draw_evenly_among_a_vertex_and_its_neighbours():
    drawn = random_maps(graphs.grid(3), 10, 6000, seed=0)
    assert np.bincount(drawn[:, 0]) / 6000 == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3], abs=0.02)
    assert np.bincount(drawn[:, 4]) / 6000 == pytest.approx(
        np.array([0, 1, 0, 1, 1, 1, 0, 1]) / 5, abs=0.02
    )
    assert set(drawn[:, 9]) == {9}
