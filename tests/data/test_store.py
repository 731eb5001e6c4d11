import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from beyondtask.data.feeding import labelled as store
from beyondtask.data.feeding.augment import augment
from tests.support import DIGITS, prepared, project


def test_the_plan_knows_the_counts_that_preparation_finds():
    for settings in ({"kind": "digits"}, DIGITS, {"kind": "digits", "train_per_class": 125}):
        dataset, result = project(settings).datasets["data"], prepared(settings)[0].result
        assert (dataset.train, dataset.test) == (result["train"], result["test"])


def test_a_larger_subsample_keeps_the_smaller_and_another_seed_does_not():
    def chosen(split, **settings):
        return set(map(bytes, prepared(DIGITS | settings)[1][f"{split}_images"]))

    assert chosen("train") < chosen("train", train_per_class=30)
    assert chosen("test") == chosen("test", train_per_class=30)
    assert chosen("train", train_per_class=1000).isdisjoint(chosen("test"))
    assert chosen("train") != chosen("train", seed=1)


def test_resident_and_mapped_images_agree_with_the_file(monkeypatch, device):
    stored, arrays = prepared(DIGITS)
    rows = np.isin(arrays["train_labels"], [7, 2])
    monkeypatch.setattr(store, "BYTES_PER_READ", 500)
    monkeypatch.setattr(store, "BATCHES_AHEAD", 2)
    for room in (0, 2**30):
        monkeypatch.setattr(store, "_room", lambda _, room=room: room)
        images = store.read_split(stored, "train", torch.device(device), classes=[7, 2])
        assert images.on_disk == (not room)
        x, y = (torch.cat(parts).cpu() for parts in zip(*images.batches(5), strict=True))
        np.testing.assert_allclose(x, arrays["train_images"][rows] / 255, atol=1e-7)
        np.testing.assert_array_equal(np.array([7, 2])[y], arrays["train_labels"][rows])


@given(padding=st.integers(0, 2), flip=st.booleans(), seed=st.integers(0, 99))
def test_augmentation_draws_every_crop_and_nothing_else(padding, flip, seed):
    image = torch.arange(1.0, 41).view(2, 4, 5)
    padded = torch.nn.functional.pad(image, [padding] * 4)
    offsets = range(2 * padding + 1)
    crops = [padded[:, top : top + 4, left : left + 5] for top in offsets for left in offsets]
    crops += [crop.flip(2) for crop in crops] if flip else []
    drawn = augment(image.expand(900, -1, -1, -1), padding, flip, torch.manual_seed(seed))
    assert {one.numpy().tobytes() for one in drawn} == {crop.numpy().tobytes() for crop in crops}
