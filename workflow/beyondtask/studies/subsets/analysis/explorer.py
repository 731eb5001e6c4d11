"""What the report's explorer needs to score any subset in the browser."""

import base64
from pathlib import Path

import numpy as np
import pandas as pd

from beyondtask.store.records import write_json
from beyondtask.studies.subsets.analysis.results import Results

MOST_CLASSES = 50  # the bits grow with the fourth power of the classes


def write_explorer(folder: Path, results: Results, screening: pd.DataFrame) -> None:
    """Per backbone: each head's bitset over the pairs, and how many subsets have each score."""
    backbones = []
    for backbone, run in results.screenings.items():
        found = results.separation(run, results.epsilon)
        if found and len(results.classes) <= MOST_CLASSES:
            bits = np.packbits(found.errors < results.epsilon, axis=1, bitorder="little")
            sizes = screening[screening["backbone"] == backbone].groupby("n")["separability"]
            backbones.append(
                {
                    "backbone": backbone,
                    "classes": results.classes,
                    "epsilon": results.epsilon,
                    "bits": base64.b64encode(bits.tobytes()).decode(),
                    "scores": {
                        str(size): [[int(s), int(n)] for s, n in scores.value_counts().items()]
                        for size, scores in sizes
                    },
                }
            )
    write_json(folder / "explorer.json", {"backbones": backbones})
