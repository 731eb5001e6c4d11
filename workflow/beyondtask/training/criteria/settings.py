"""Every criterion, as a configuration names and sweeps it."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from beyondtask.own_code.plugins import is_plugin, known_name
from beyondtask.settings.base import Settings, Several, as_list
from beyondtask.settings.options import Options, typed
from beyondtask.training.settings import Recipe

NonNegative = Annotated[float, Field(ge=0)]
Mix = Literal["none", "complete", "exponential", "threshold", "knn", "constant", "adamixup"]

PARAMETER_OF = {"exponential": "alpha", "threshold": "epsilon", "knn": "k", "constant": "weight"}
GRAPH_OPTIONS = ("beta", "pairing", "classes", "normalize", "distance")
ENTROPY_OPTIONS = ("similarity", "scale", "span", "temperature", "floor")
RELEASED_FLOOR = 1e-21
AUTO, PROBE, COMBINED = "auto", "linear_probe", "combined"
RECIPE, PENALTY = "recipe.", "plus.penalty"  # among a variant's values, where no option can clash


class Kind(NamedTuple):
    module: str
    keys: tuple[str, ...] = ()
    needs_images: bool = False
    mixes: bool = False  # and so also takes `smoothing`


CRITERIA = {  # in the order of tables
    "cross_entropy": Kind("plain"),
    "label_smoothing": Kind("smoothing", ("smoothing",)),
    "confidence_penalty": Kind("confidence", ("weight",)),
    "fierce": Kind("fierce", ("weight", "anchors", *ENTROPY_OPTIONS)),
    "squared_error": Kind("squared"),
    "triplet": Kind("triplet", ("margin",)),
    "mixup": Kind("local_mixup", GRAPH_OPTIONS, mixes=True),
    "local_mixup": Kind("local_mixup", GRAPH_OPTIONS, mixes=True),
    "adamixup": Kind("adamixup", mixes=True),
    "cutmix": Kind("cutmix", ("beta",), needs_images=True, mixes=True),
    "manifold_mixup": Kind("manifold_mixup", ("beta",), mixes=True),
    PROBE: Kind("frozen"),
}
CRITERION_OF = dict.fromkeys(PARAMETER_OF, "local_mixup") | {
    "none": "cross_entropy",
    "complete": "mixup",
    "adamixup": "adamixup",
}
REFERENCES = ("cross_entropy", "label_smoothing")  # that tables take differences from
COLUMNS = ("weight", "smoothing", "anchors")  # the parameters that have a column of their own
VARIANT = ("method", "criterion", "swept", *COLUMNS, "parameter", "value")
PENALTIES = ("fierce", "confidence_penalty")
LISTED = ("weight", "locality", "alpha", "epsilon", "k")  # for which a list is a sweep

_OURS = [*{**CRITERIA, **CRITERION_OF}]
_SCHEMA = {"anyOf": [{"enum": _OURS}, {"pattern": ":"}]}
Name = Annotated[str, AfterValidator(partial(known_name, _OURS)), Field(json_schema_extra=_SCHEMA)]
Sweep = Annotated[
    dict[str, Several[int | float]], BeforeValidator(lambda given: typed(given or {}))
]
Alpha = Annotated[
    Annotated[NonNegative, Tag("a number")] | Annotated[Literal["auto"], Tag("a word")],
    Discriminator(lambda value: "a word" if value == AUTO else "a number"),
]


def _module(criterion: str) -> str:
    kind = CRITERIA.get(criterion)
    return f"beyondtask.training.criteria.{kind.module}" if kind else criterion


class Variant(NamedTuple):
    """A method at one point of its sweep."""

    setting: dict[str, Any]  # its module and options, for a task
    labels: dict[str, Any]  # the columns of `VARIANT` but the first
    penalty: dict[str, Any] | None
    recipe: Recipe

    @property
    def settings(self) -> dict[str, Any]:
        """Its share of a run's."""
        penalty = {"penalty": self.penalty} if self.penalty else {}
        return {"criterion": self.setting, "recipe": self.recipe.model_dump(), **penalty}


class Penalty(Settings):
    criterion: Annotated[str, AfterValidator(partial(known_name, PENALTIES))]
    """`fierce`, `confidence_penalty`, or your own `module:name`."""
    weight: Several[NonNegative] = Field(default=(1.0,), min_length=1)
    """What it is multiplied by. A list is a sweep."""
    anchors: int = Field(default=100, ge=2, le=10_000)
    """Of `fierce`: how many."""
    options: Options = Field(default_factory=dict)
    """Passed to your own penalty."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"criterion": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _only_what_it_takes(self) -> Self:
        takes = {"anchors": self.criterion == "fierce", "options": is_plugin(self.criterion)}
        if unused := [key for key in self.model_fields_set if not takes.get(key, True)]:
            raise ValueError(f"`criterion: {self.criterion}` does not take `{min(unused)}`")
        return self

    def setting(self, weight: float) -> dict[str, Any]:
        options = {"anchors": self.anchors} if self.criterion == "fierce" else self.options
        return {"module": _module(self.criterion), "options": options, "weight": weight}


class Method(Settings):
    model_config = ConfigDict(json_schema_extra=lambda schema: schema.pop("required"))  # see `mix`

    criterion: Name
    """`cross_entropy`, `label_smoothing`, `confidence_penalty`, `fierce`, `squared_error`,
    `triplet`, `mixup`, `local_mixup`, `adamixup`, `cutmix`, `manifold_mixup`, `linear_probe`, or
    your own `module:name`. The confidence penalty (Pereyra et al., 2017) rewards the entropy of
    each prediction."""
    mix: Mix | None = None
    """The graph that weighs the pairs of Local Mixup, where `complete` is Mixup and `none` is
    cross-entropy. With it, `criterion` may be left out."""
    options: Options = Field(default_factory=dict)
    """Passed to your own criterion."""
    sweep: Sweep = Field(default_factory=dict)
    """For any of its numbers or numeric options, more values to try, one parameter at a time."""
    plus: Penalty | None = None
    """A penalty that is added to its loss."""
    recipe: Options = Field(default_factory=dict)
    """Keys of the experiment's `recipe` that it sets otherwise. A list of numbers is a sweep."""
    weight: Several[NonNegative] = (1.0,)
    """λ, of `fierce` or `confidence_penalty`; or that of every pair, for `mix: constant`."""
    smoothing: float = Field(default=0.1, ge=0, lt=0.5)
    """σ, of `label_smoothing`: the mass of all the wrong classes. A way to mix smooths its labels
    only if it is given this key."""
    anchors: int = Field(default=100, ge=2, le=10_000)
    """Of `fierce`: how many."""
    similarity: Literal["auto", "cosine", "dot", "euclidean"] = "auto"
    """Of `fierce`: `auto` is cosine, or Euclidean for a single feature."""
    scale: float | None = Field(default=None, gt=0)
    """Of `fierce`: multiplies the similarities; by default, it follows from the anchors."""
    span: tuple[float, ...] | None = None
    """Of `fierce`: the lowest and the highest coordinate of an anchor."""
    temperature: float | None = Field(default=None, gt=0)
    """Of `fierce`: that of its straight-through softmax; by default, it follows from the
    anchors."""
    floor: float | None = Field(default=None, ge=1e-30, le=1)
    """Of `fierce`: sets the pull of an empty anchor; by default, one sample's share of a batch."""
    margin: float = Field(default=0.2, gt=0, le=2)
    """Of `triplet`, between features of unit length."""
    alpha: Several[Alpha] = ("auto",)
    """For `mix: exponential`. A list is a sweep, as it is for `epsilon`, `k` and `weight`. `auto`
    follows the spread of the data's distances."""
    locality: Several[NonNegative] = (0.5, 1.0, 2.0)
    """For `alpha: auto`: α times the standard deviation of a batch's distances."""
    epsilon: Several[NonNegative] = ()
    """For `mix: threshold`."""
    k: Several[Annotated[int, Field(ge=1)]] = ()
    """For `mix: knn`."""
    beta: float = Field(default=1.0, gt=0)
    """Of every way to mix but AdaMixup: λ is drawn from Beta(beta, beta)."""
    pairing: Literal["weighted", "sampled"] = "weighted"
    """Of a graph: `sampled` draws partners by their weight, and does not weigh the loss."""
    classes: Literal["any", "same", "different"] = "any"
    """Of a graph: which pairs are kept."""
    normalize: bool = True
    """Of a graph: divide by the sum of the weights, not by the size of the batch."""
    distance: Literal["inputs", "features"] = "inputs"
    """Of a graph: between standardised, augmented inputs, or the network's own features."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = {"mix" if value in get_args(Mix) else "criterion": value}
        if not isinstance(value, dict):
            return value
        for key in ("smoothing", "anchors", "beta", "margin"):
            if isinstance(value.get(key), list):
                raise ValueError(f"`{key}` is one number; list more under `sweep`")
        if isinstance(sweep := value.get("sweep"), dict) and ":" not in str(value.get("criterion")):
            value = _with_recipe_swept(value, sweep)
        if str(value.get("criterion")) in CRITERION_OF.keys() - CRITERIA.keys():
            value = {"mix": value["criterion"]} | {k: value[k] for k in value if k != "criterion"}
        if "mix" in value:  # one that is unknown is refused as such
            return {"criterion": CRITERION_OF.get(str(value["mix"]), "mixup")} | value
        return value

    @model_validator(mode="after")
    def _only_what_the_criterion_takes(self) -> Self:
        called = f"`mix: {self.mix}`" if self.mix else f"`criterion: {self.criterion}`"
        if self.mix and CRITERION_OF[self.mix] != self.criterion:
            raise ValueError(f"{called} is not a kind of `{self.criterion}`")
        for key in set(LISTED) & set(self._keys):
            if not getattr(self, key) or (self.graph == "constant" and not self._has_a_weight):
                raise ValueError(
                    f"{called} needs `{key}`" + (", above 0" if key == "weight" else "")
                )
        own = is_plugin(self.criterion)
        if not own and AUTO in self.alpha and (len(self.alpha) > 1 or "alpha" in self.sweep):
            raise ValueError("`alpha` is `auto`, whose sweep is `locality`, or else numbers")
        given = {*self.model_fields_set, *(() if own else self.sweep)}
        given -= set() if self.criterion == PROBE else {"plus", "recipe"}
        if unused := given - {"criterion", "mix", "sweep", *(["options"] if own else self._keys)}:
            hint = ". Put its own under `options`" if own else ""
            raise ValueError(f"{called} does not take `{min(unused)}`{hint}")
        if self.span is not None and (len(self.span) != 2 or self.span[0] >= self.span[1]):
            raise ValueError("`span` is [low, high], with low below high")
        if own and (swept := [k for k in self.sweep if not _is_number(self.options.get(k, 0))]):
            raise ValueError(f"`sweep` takes numbers, and the option `{swept[0]}` is not one")
        self._more()  # which checks the values of the sweep
        return self

    @property
    def graph(self) -> str:
        """Its `mix`, whether or not that was written. Other criteria have none."""
        if self.mix or self.criterion != "local_mixup":
            return self.mix or {v: k for k, v in CRITERION_OF.items()}.get(self.criterion, "")
        given = (mix for mix, key in PARAMETER_OF.items() if key in self.model_fields_set)
        return next(given, "exponential")

    @property
    def module(self) -> str:
        return _module(self.criterion)

    @property
    def is_combined(self) -> bool:
        return bool(self.plus) or self._smooths_a_mixture

    @property
    def needs_images(self) -> bool:
        return self.criterion in CRITERIA and CRITERIA[self.criterion].needs_images

    def with_fierce_defaults(self, values: Mapping[str, Any]) -> Self:
        """With `values` for the keys that were left out, if it is FIERCE."""
        unset = values.keys() - self.model_fields_set if self.criterion == "fierce" else ()
        return self.model_copy(update={key: self._checked(key, values[key]) for key in unset})

    def variants(self, recipe: Recipe = Recipe()) -> list[Variant]:  # noqa: B008, it is frozen
        """As it is given, then with each other value of a sweep in turn."""
        given, more = self._given(), self._more()
        if self.plus:
            given[PENALTY], more[PENALTY] = min(self.plus.weight), list(self.plus.weight)
        for key, value in self.recipe.items():
            if isinstance(value, list):
                usual = getattr(recipe, key, None)
                value = [usual if one is None else one for one in value]
                if not value or not all(map(_is_number, value)):
                    raise ValueError(f"{key}: a sweep is a list of numbers")
                more[RECIPE + key], value = value, usual if usual in value else min(value)
            given[RECIPE + key] = value
        shown = next((key for key in (*LISTED, "smoothing") if key in self._keys), "")
        shown = shown or next((k for k in more if k in given), "")
        found = [self._variant(given, "", shown, recipe)]
        for key, values in more.items():
            others = sorted(set(values) - {given.get(key)})
            found += (self._variant(given | {key: value}, key, key, recipe) for value in others)
        return found

    @property
    def _smooths_a_mixture(self) -> bool:
        mixes = self.criterion in CRITERIA and CRITERIA[self.criterion].mixes
        return mixes and "smoothing" in self.model_fields_set | self.sweep.keys()

    @property
    def _keys(self) -> tuple[str, ...]:
        keys = CRITERIA[self.criterion].keys if self.criterion in CRITERIA else ()
        is_auto = self.graph == "exponential" and AUTO in self.alpha
        more = {"locality": is_auto, "smoothing": self._smooths_a_mixture}
        return (*keys, *filter(None, [PARAMETER_OF.get(self.graph)]), *filter(more.get, more))

    @property
    def _has_a_weight(self) -> bool:
        return "weight" in self.model_fields_set and 0 not in self._more()["weight"]

    def _given(self) -> dict[str, Any]:
        """The least value of a list stands for it."""
        own = {k: min(getattr(self, k)) if k in LISTED else getattr(self, k) for k in self._keys}
        if self.floor is None:  # as runs were stored before it could be set
            own.pop("floor", None)
        graph = {"graph": self.graph} if "distance" in own else {}
        return graph | own | self.options

    def _more(self) -> dict[str, list[Any]]:
        more = {key: list(getattr(self, key)) for key in LISTED if key in self._keys}
        for key in sorted(self.sweep, key=lambda key: (key == "anchors", key)):
            values = self.sweep[key]
            if not is_plugin(self.criterion):
                checked = [self._checked(key, value) for value in values]
                values = tuple(value[0] if key in LISTED else value for value in checked)
            more[key] = [*more.get(key, ()), *values]
        return more

    def _checked(self, key: str, value: Any) -> Any:
        try:
            return _adapter(key).validate_python(value)
        except ValidationError as error:
            why = error.errors()[0]["msg"].replace("Input should be", "expected")
            raise ValueError(f"sweep.{key}: {why}, not {value!r}") from None

    def _variant(self, values: dict[str, Any], swept: str, shown: str, recipe: Recipe) -> Variant:
        options = {k: v for k, v in values.items() if not k.startswith((RECIPE, PENALTY))}
        changes = {k.removeprefix(RECIPE): v for k, v in values.items() if k.startswith(RECIPE)}
        if self.criterion == PROBE:
            changes = {"epochs": 1, "weight_decay": 0}
        ours = {} if is_plugin(self.criterion) or self.graph else options
        labels = {
            "criterion": COMBINED if self.is_combined else self.criterion,
            "swept": swept.rpartition(".")[2],
            **{key: ours.get(key) for key in COLUMNS},
            "parameter": shown.rpartition(".")[2],
            "value": values.get(shown),
        }
        penalty = self.plus.setting(values[PENALTY]) if self.plus else None
        setting = {"module": self.module, "options": options}
        return Variant(setting, labels, penalty, recipe.changed(changes))


def _with_recipe_swept(method: dict[str, Any], sweep: dict[str, Any]) -> dict[str, Any]:
    """`sweep: {learning_rate: […]}` is a list under `recipe`, in which None is the experiment's."""
    moved, recipe = sweep.keys() & Recipe.model_fields.keys(), method.get("recipe") or {}
    if not moved or not isinstance(recipe, dict):
        return method
    lists = {
        key: [*(as_list(recipe.get(key)) or [None]), *as_list(sweep[key])] for key in sorted(moved)
    }
    return method | {
        "sweep": {k: sweep[k] for k in sweep if k not in moved},
        "recipe": recipe | lists,
    }


@cache
def _adapter(key: str) -> TypeAdapter[Any]:
    return TypeAdapter(Method.model_fields[key].rebuild_annotation())


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def fierce_and_rivals(smoothing: float, weight: float, **more: Any) -> dict[str, Method]:
    return {
        "cross-entropy": Method(criterion="cross_entropy"),
        "label smoothing": Method(criterion="label_smoothing", smoothing=smoothing),
        "FIERCE": Method(criterion="fierce", weight=(weight,), **more),
    }


def order_of(criterion: str) -> int:
    """A user's own come last."""
    return [*CRITERIA, criterion].index(criterion)
