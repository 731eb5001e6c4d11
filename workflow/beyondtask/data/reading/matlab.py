"""Open a MATLAB file of a source."""

import io
import zlib
from typing import Any

from scipy.io.matlab import MatReadError, loadmat

from beyondtask.data.reading.sources import Entry
from beyondtask.errors import InputError


def variables(entry: Entry, content: bytes) -> dict[str, Any]:
    """With cell arrays as arrays of objects, structs as dictionaries, and no axes of length 1."""
    try:
        found = loadmat(io.BytesIO(content), simplify_cells=True)
    except NotImplementedError:
        raise InputError(f"{entry} is in MATLAB's v7.3 format. Save it with '-v7'.") from None
    except (MatReadError, OSError, IndexError, TypeError, ValueError, zlib.error) as error:
        raise InputError(f"{entry} is not a whole MATLAB file ({error}). Get it again.") from None
    return {name: value for name, value in found.items() if not name.startswith("__")}
