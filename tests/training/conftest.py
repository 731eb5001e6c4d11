import pytest

from beyondtask.data.feeding.labelled import read_split
from beyondtask.training.devices import claim_device
from tests.support import DIGITS, prepared
from tests.training.support import work


@pytest.fixture
def digits():
    """Gives the 160 training digits on a device."""
    stored = prepared(DIGITS)[0]
    return lambda device="cpu", **more: read_split(
        stored, "train", claim_device(work(device=device)), **more
    )
