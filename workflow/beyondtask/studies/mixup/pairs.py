"""The distances between training points, within classes and between them."""

import numpy as np
import pandas as pd


def distance_shares(lengths: np.ndarray, within: np.ndarray, bins: np.ndarray) -> pd.DataFrame:
    """The share of all pairs in each bin. The last takes the longer ones too."""
    shares = {
        name: np.histogram(lengths[chosen].clip(max=bins[-1]), bins)[0] / len(lengths)
        for name, chosen in (("intra_class", within), ("inter_class", ~within))
    }
    return pd.DataFrame({"start": bins[:-1], "end": bins[1:], **shares})
