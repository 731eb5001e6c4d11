"""How a configuration names a network to train, or a pretrained backbone."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from beyondtask.own_code.plugins import checked_name, is_plugin
from beyondtask.settings.base import Settings, Titled
from beyondtask.settings.options import Options, typed

NO_BACKBONE = "none"
OUR_NETWORKS = {
    "resnet18": "resnet",
    "resnet12": "resnet12",
    "densenet": "densenet",
    "lenet5": "lenet",
    "dense": "dense",
}
USUAL_CHECKPOINT = "resnet18.a1_in1k"
FINE_TUNING = {
    "optimizer": "adamw",
    "learning_rate": 3e-5,
    "weight_decay": 0.01,
    "epochs": 10,
    "batch_size": 32,
    "warmup": 0.1,
}

ModelName = Annotated[str, Field(pattern=r"^\S+$"), AfterValidator(checked_name)]


class WithModel(Settings):
    model: ModelName = "resnet18"
    """Trained from scratch: `resnet18`, `resnet12`, `densenet`, `lenet5`, a timm name, or your own
    `module:name`. A table trains a dense network, or your own."""
    model_options: Options = Field(default_factory=dict)
    """Passed to your own network, or to timm."""

    @model_validator(mode="after")
    def _only_what_the_model_takes(self) -> Self:
        if self.model == "dense":
            raise ValueError("`dense` is what a table trains when `model` is left out")
        if self.model_options and self.model in (None, *OUR_NETWORKS):
            raise ValueError("`model_options` need a `model` of your own or of timm's")
        if "pretrained" in self.model_options and not is_plugin(self.model):
            raise ValueError("`model` trains from scratch here, so it cannot be `pretrained`")
        recipe = getattr(self, "scratch", self)  # where the subsets study has its width
        if "width" in recipe.model_fields_set and self.model not in ("resnet18", "resnet12"):
            raise ValueError(f"only resnet18 and resnet12 have a `width`, not {self.model}")
        return self


class FineTunable(WithModel):
    pretrained: Annotated[bool | str, BeforeValidator(typed)] = False
    """Fine-tune `model` from the weights of timm's hub, or from a `.safetensors` or `.pth` file. It
    changes the defaults of `recipe` and `keep_weights`, and adds a linear probe to `methods`."""
    input_size: int | None = Field(default=None, ge=8, le=1024)
    """With `pretrained`: the side that the network sees; by default, the checkpoint's."""

    @model_validator(mode="before")
    @classmethod
    def _with_fine_tuning_defaults(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        options = values.get("model_options")
        if (
            isinstance(options, dict)
            and "pretrained" in options
            and ":" not in str(values.get("model"))
        ):
            rest = {key: options[key] for key in options if key != "pretrained"}
            values = {"pretrained": options["pretrained"]} | values | {"model_options": rest}
        recipe = values.get("recipe") or {}
        if not typed(values.get("pretrained")) or not isinstance(recipe, dict):
            return values
        filled = {"keep_weights": True} | values | {"recipe": FINE_TUNING | recipe}
        is_usual = values.get("model", "resnet18") == "resnet18"
        return filled | ({"model": USUAL_CHECKPOINT} if is_usual else {})

    @model_validator(mode="after")
    def _has_such_weights(self) -> Self:
        if self.input_size and not self.pretrained:
            raise ValueError(
                "`input_size` needs `pretrained`. The dataset's `size` sets any other's"
            )
        if self.pretrained and self.model in OUR_NETWORKS:
            raise ValueError(f"{self.model} has no pretrained weights. Name one of timm's networks")
        return self

    @property
    def backbone_to_tune(self) -> "BackboneSettings":
        file = self.pretrained if isinstance(self.pretrained, str) else None
        options = self.model_options if is_plugin(self.model) else {}
        return BackboneSettings.model_construct(model=self.model, weights=file, options=options)


class BackboneSettings(Titled):
    model: ModelName
    """A timm name, your own `module:name`, or `none` for the inputs as they are."""
    weights: str | None = None
    """A `.safetensors` or `.pth` file, in place of the hub's."""
    name: str | None = Field(default=None, min_length=1)
    """Its name in tables and figures."""
    options: Options = Field(default_factory=dict)
    """Passed to your own network."""

    @model_validator(mode="after")
    def _none_has_no_weights(self) -> "BackboneSettings":
        if self.model == NO_BACKBONE and self.weights:
            raise ValueError("`none` is the inputs as they are, so it takes no weights")
        if self.options and not is_plugin(self.model):
            raise ValueError(f"`options` are for your own network, not {self.model}")
        return self
