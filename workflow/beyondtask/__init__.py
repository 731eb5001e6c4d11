"""A reproduction of Beyond the training task in classification (Baena, 2023)."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from beyondtask.training.loading import load_model

__all__ = ["load_model"]


def __getattr__(name: str) -> Any:
    """Planning imports this package too, and cannot afford to load torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from beyondtask.training import loading

    return getattr(loading, name)
