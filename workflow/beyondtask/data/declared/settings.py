"""The `datasets:` section of a configuration."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from beyondtask.settings.base import Content, Settings, Several

Fraction = Annotated[float, Field(gt=0, lt=1)]
Limit = Annotated[int, Field(ge=1)] | None
Name = Annotated[str, Field(min_length=1)]
Side = Annotated[int, Field(ge=8, le=1024)]


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"unknown encoding {name!r}; try cp1252, latin-1 or utf-16") from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)] | None

USERS_KINDS = ("images", "regression", "table", "scene", "graph")  # the rest are built in


class _Dataset(Settings):
    seed: int = Field(default=0, ge=0, lt=2**32)
    """For the split, and for the samples that a limit keeps."""


class _Limited(_Dataset):
    train_per_class: Limit = None
    """Keep at most this many. A larger number keeps a smaller one's samples."""
    test_per_class: Limit = None
    """The same for held-out samples."""

    @property
    def limits(self) -> tuple[int | None, int | None]:
        return self.train_per_class, self.test_per_class


class _InClasses(_Limited):
    holds: ClassVar[Content] = "images in classes"


class BuiltIn(_InClasses):
    kind: Literal["cifar10", "cifar100", "cifar_fs", "fc100", "svhn", "mnist", "fashion_mnist"]
    source: Several[str] = ()
    """Folders or archives with a copy, in place of the download."""


class Cub(_InClasses):
    kind: Literal["cub"]
    source: Several[str] = ()
    """Folders or archives with a copy of all or some classes, in place of the download."""
    size: Side = 84
    """The side, in pixels, of the central square that is kept."""


class ImageNetPart(_InClasses):
    kind: Literal["mini_imagenet", "tiered_imagenet"]
    source: Several[str] = ()
    """Folders with a copy. Without one, its experiments are announced and not run."""
    size: Side = 84
    """The side, in pixels, of the central square that is kept."""
    test_fraction: Fraction = 0.2
    """The share of each class that is held out. `fewshot` uses both parts."""


class Digits(_InClasses):
    kind: Literal["digits"]
    test_fraction: Fraction = 0.3
    """The share of each class that is held out."""


class Images(_InClasses):
    kind: Literal["images"]
    source: Several[str] = Field(min_length=1)
    """Folders or archives (zip, or tar with gzip, bzip2 or xz)."""
    size: Side = 64
    """The side, in pixels, of the central square that is kept."""
    test_fraction: Fraction = 0.2
    """The share of each class that is held out, if there is no `test/`."""


class _WithTargets(_Dataset):
    holds: ClassVar[Content] = "images with targets"
    size: Side = 64
    """The side, in pixels, of the central square that is kept."""
    test_fraction: Fraction = 0.2
    """The share that is held out, if the source has no split."""
    train_images: Limit = None
    """Keep at most this many."""
    test_images: Limit = None
    """The same for held-out images."""

    @property
    def limits(self) -> tuple[int | None, int | None]:
        return self.train_images, self.test_images


class Regression(_WithTargets):
    kind: Literal["regression"]
    source: Several[str] = Field(min_length=1)
    """Folders or archives of images."""
    targets: str
    """A CSV file with a number for each image."""
    image_column: str = Field(default="image", min_length=1)
    """The header of the images' names."""
    target_column: str = Field(default="target", min_length=1)
    """The header of the numbers."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers do not show it."""
    encoding: Encoding = Field(default=None, exclude_if=lambda value: value is None)
    """Of the CSV file, if it is not UTF-8: `cp1252`, `utf-16`, `shift_jis` and so on."""
    split_by: Name | None = Field(default=None, exclude_if=lambda value: value is None)
    """A column, such as a subject's id. Images that share its value stay on one side of a split."""


class ImdbWiki(_WithTargets):
    kind: Literal["imdb_wiki"]
    source: Several[str] = ()
    """`imdb_crop.tar` or its folder. Without it, its experiments are announced and not run."""


class _Columns(Settings):
    source: str
    """A CSV, TSV, Parquet or `.npz` file. Every column that is not named here is a feature."""
    split: Name | None = None
    """The column that says train, validation or test; by default, any called `split`."""
    ignore: Several[str] = ()
    """Columns that are not features."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers do not show it."""
    encoding: Encoding = Field(default=None, exclude_if=lambda value: value is None)
    """Of a text file, if it is not UTF-8: `cp1252`, `utf-16`, `shift_jis` and so on."""
    keep: Several[str] = Field(default=(), exclude_if=lambda value: not value)
    """Columns that are features as they stand, though they look like an id or hold −9999."""
    keep_labels: Several[str] = Field(default=(), exclude_if=lambda value: not value)
    """Labels that are classes of their own, though they look like a slip: `a` beside `A`."""


class Table(_Columns, _Limited):
    kind: Literal["table"]
    label: Name | None = None
    """The column of classes."""
    target: Name | None = None
    """A column of numbers to recover, in place of `label`."""
    group: Name | None = None
    """A column of coarser classes, which `fierce` trains on."""
    split_by: Name | None = Field(default=None, exclude_if=lambda value: value is None)
    """A column, such as a subject's id. Rows that share its value stay on one side of a split."""
    test_fraction: Fraction = 0.2
    """The share of each class that is held out, if there is no split."""

    @model_validator(mode="after")
    def _a_label_or_a_target(self) -> Self:
        if (self.label is None) == (self.target is None):
            raise ValueError("name one column as `label` (classes) or as `target` (numbers)")
        if self.group and not self.label:
            raise ValueError("`group` needs `label`")
        return self

    @property
    def holds(self) -> Content:
        return "a table of classes" if self.label else "a table with targets"


class _Scene(_Dataset):
    holds: ClassVar[Content] = "a hyperspectral scene"
    test_fraction: Fraction = 0.3
    """The share of pixels that is held out, at random."""


class MatScene(_Scene):
    kind: Literal["scene"]
    source: Several[str] = Field(min_length=1)
    """`.mat` files with spectra and reference abundances."""
    spectra: str = "Y"
    """The array's name, or `V` if there is no `Y`. It is (rows, columns, bands), (bands, pixels) or
    (pixels, bands)."""
    abundances: str = "A"
    """The name of the array of abundances, in any of those shapes."""
    materials: Several[Annotated[str, Field(min_length=1)]] = ()
    """Their names; by default, the file's `cood`."""
    rows: Limit = None
    """The height, for maps; by default, the file's `nRow`. Pixels run down the columns."""


class Houston(_Scene):
    kind: Literal["houston"]
    source: Several[str] = Field(default=(), max_length=1)
    """The author's pickle, in place of the download."""


class GeneratedScene(_Scene):
    kind: Literal["generated_scene"]


class WebKb(Settings):
    holds: ClassVar[Content] = "graphs"
    kind: Literal["webkb", "webkb_geom_gcn"]
    source: Several[str] = ()
    """`WebKB.tgz`, or Geom-GCN's `new_data/` and `splits/`, in place of the download."""


class GeneratedGraph(Settings):
    holds: ClassVar[Content] = "graphs"
    kind: Literal["generated_graph"]


class OwnGraph(_Columns):
    holds: ClassVar[Content] = "graphs"
    kind: Literal["graph"]
    label: Name
    """The column of classes."""
    id: Name = "id"
    """The column of the names that the edges use."""
    edges: str
    """A CSV file with a row per edge. Every edge goes both ways."""
    ends: Several[Name] = Field(default=("source", "target"), min_length=2, max_length=2)
    """The headers of its two ends."""
    unlabelled: Several[str] = Field(default=(), exclude_if=lambda value: not value)
    """Labels, such as `-1`, that mean that the class is unknown. An empty cell always does."""


ImageSettings = BuiltIn | Cub | ImageNetPart | Digits | Images | Regression | ImdbWiki | Table
SceneSettings = MatScene | Houston | GeneratedScene
GraphSettings = WebKb | GeneratedGraph | OwnGraph
DatasetSettings = Annotated[
    ImageSettings | SceneSettings | GraphSettings, Field(discriminator="kind")
]


class Preparation(Settings):
    """What the prepared images depend on."""

    kind: str
    content: str  # the card's digest
    complete: bool  # whether the source is the whole official dataset
    format: str
    channels: int
    size: int
    test_fraction: float | None  # None when the source has its own split
    train_per_class: int | None
    test_per_class: int | None
    seed: int
