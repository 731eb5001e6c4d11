"""Whether an experiment is run as we think right, or as the thesis's author ran it."""

from typing import Any, ClassVar, Literal

from pydantic import model_validator

from beyondtask.settings.base import Experiment


class TwoProtocols(Experiment):
    released_defaults: ClassVar[dict[str, Any]] = {}  # for the keys that a user leaves out
    protocol: Literal["corrected", "released"] = "corrected"
    """`released` does what the author's code does, faults included. It changes some defaults,
    which the study's page lists."""

    @model_validator(mode="before")
    @classmethod
    def _with_released_defaults(cls, values: Any) -> Any:
        if not isinstance(values, dict) or values.get("protocol") != "released":
            return values
        filled = cls.released_defaults | values
        if "recipe" in cls.released_defaults and isinstance(filled["recipe"] or {}, dict):
            filled["recipe"] = cls.released_defaults["recipe"] | (filled["recipe"] or {})
        return filled

    @property
    def is_released(self) -> bool:
        return self.protocol == "released"

    @property
    def protocol_setting(self) -> dict[str, str]:
        """For a run that the protocol alters. Corrected runs are stored without the key."""
        return {"protocol": "released"} if self.is_released else {}
