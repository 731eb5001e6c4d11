"""Preparing images and extracting features go on where a stopped job left off."""

import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from beyondtask.data.reading import image_files
from beyondtask.errors import InputError
from beyondtask.models.backbone import Backbone
from beyondtask.store.records import checkpoint_of
from beyondtask.training import features
from tests.support import complete, project, random_weights, tinted_photos, write_files

ALWAYS = {"compute": {"checkpoint_seconds": 0}}


@pytest.fixture
def planned():
    source = write_files("photos", tinted_photos())
    dataset = {"kind": "images", "source": source, "size": 8}
    return lambda **more: project(dataset, ALWAYS, **more)


def watch(monkeypatch, owner, name, stop_at=()):
    """The calls that finish. Those with these numbers raise, as a Ctrl-C would."""
    real, numbers, finished = getattr(owner, name), count(1), []

    def watched(*arguments):
        if (number := next(numbers)) in stop_at:
            raise KeyboardInterrupt
        finished.append(number)
        return real(*arguments)

    monkeypatch.setattr(owner, name, watched)
    return finished


def stop(plan, task):
    with pytest.raises(KeyboardInterrupt):
        complete(plan, task)


def uninterrupted(plan, task):
    """The checksums of its files. It is then deleted."""
    files = complete(plan, task).record["files"]
    shutil.rmtree(task.folder)
    return files


def test_no_image_is_decoded_twice_over_three_jobs(planned, monkeypatch):
    task = planned().datasets["data"].prepared
    expected = complete(planned(), task).result, uninterrupted(planned(), task)
    plans = planned(), planned(), planned()
    decoded = watch(monkeypatch, image_files, "decode", stop_at=(8, 28))
    for plan in plans[:2]:
        stop(plan, task)
        assert len(list(task.folder.parent.glob("*.partial"))) == 1
    stored = complete(plans[2], task)
    assert (stored.result, stored.record["files"]) == expected
    assert len(decoded) == 30
    assert list(task.folder.parent.iterdir()) == [task.folder]


@pytest.mark.parametrize("stop_at", [4, 8], ids=["among the training images", "among the others"])
def test_features_go_on_from_their_last_batch(planned, monkeypatch, stop_at):
    monkeypatch.setattr(features, "BATCH_SIZE", 4)
    options = {"backbones": [random_weights()], "input_size": 160}
    task = planned(**options).runs("all")[0].inputs["features"]
    expected = uninterrupted(planned(**options), task)
    batches = watch(monkeypatch, Backbone, "forward", stop_at=[stop_at])
    stop(planned(**options), task)
    assert complete(planned(**options), task).record["files"] == expected
    assert len(batches) == 6 + 2 + 1  # the one that was queued is done again
    assert list(task.folder.parent.iterdir()) == [task.folder]


@pytest.mark.parametrize("pattern", ["checkpoint*", "*.partial/train_images.npy"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda p: p.write_bytes(p.read_bytes()[:-9])])
def test_a_damaged_checkpoint_is_not_used(planned, monkeypatch, pattern, damage):
    task = planned().datasets["data"].prepared
    expected, plans = uninterrupted(planned(), task), (planned(), planned())
    decoded = watch(monkeypatch, image_files, "decode", stop_at=[8])
    stop(plans[0], task)
    damage(*task.folder.parent.glob(pattern))
    assert complete(plans[1], task).record["files"] == expected
    assert len(decoded) == 7 + 30


def test_a_job_that_keeps_failing_shows_no_progress(planned, monkeypatch):
    """Or a cluster would retry it for ever."""
    task, real = planned().datasets["data"].prepared, image_files.decode
    plans, broken = (planned(), planned()), Path("photos/red/3.png").read_bytes()
    monkeypatch.setattr(
        image_files, "decode", lambda data, *more: real(data * (data != broken), *more)
    )
    saved = []
    for plan in plans:
        with pytest.raises(InputError, match="1 image"):
            complete(plan, task)
        saved.append(checkpoint_of(task.folder).stat().st_mtime_ns)
    assert saved[0] == saved[1]
    assert np.load(*task.folder.parent.glob("*.partial/train_images.npy")).any()
