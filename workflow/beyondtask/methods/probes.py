"""Unfitted classifiers, whose accuracy says what frozen features hold."""

from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler


def linear_probe() -> Pipeline:
    # Stored results used L-BFGS, which `solver="auto"` does not always choose.
    classifier = LogisticRegression(alpha=10, solver="lbfgs", max_iter=2000)
    return make_pipeline(StandardScaler(), classifier)


def ten_neighbours(samples: int) -> KNeighborsClassifier:
    return KNeighborsClassifier(min(10, samples), metric="cosine")
