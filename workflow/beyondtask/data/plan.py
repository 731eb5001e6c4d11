"""Plan the download and the preparation of a dataset of any kind."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from beyondtask.data.declared.card import Card, card_of, draw_of, sources_of, wanted_of, whole_card
from beyondtask.data.declared.class_split import published_split
from beyondtask.data.declared.downloads import BY_HAND, DOWNLOADS, HOUSTON, Download
from beyondtask.data.declared.official import IMAGES_OF, OFFICIAL, SPLIT_OF
from beyondtask.data.declared.settings import (
    BuiltIn,
    Cub,
    DatasetSettings,
    GraphSettings,
    Houston,
    ImageSettings,
    MatScene,
    OwnGraph,
    Preparation,
    SceneSettings,
    WebKb,
)
from beyondtask.data.declared.superclasses import CIFAR100_SUPERCLASSES
from beyondtask.data.planned import Dataset, Graphs, Planned, Scene
from beyondtask.data.reading.listing import loader_module
from beyondtask.data.reading.sources import list_sources
from beyondtask.data.store.selection import held_out_count
from beyondtask.errors import InputError, NotSupplied
from beyondtask.planner.tasks import Cost, Task
from beyondtask.store import cards
from beyondtask.store.fingerprints import code_of
from beyondtask.store.hashing import digest
from beyondtask.store.identifiers import module_of
from beyondtask.store.older import upgraded_graph_card

GFLOP_PER_IMAGE = 0.02  # decoding, as the arithmetic that would take as long
GFLOP_PER_PHOTOGRAPH = 0.75  # 5 ms to decode a full-size one, and twice that on a shared disk
LISTING_MB_PER_FILE = 0.003
CUB_MB = 1151
MINI_IMAGENET_PICKLE_MB = 1700  # its training images are one array, which unpickling copies

GENERATED_SCENE: dict[str, Any] = {"side": 32, "bands": 40, "materials": ["A", "B", "C", "D"]}
GRAPH_LOADERS = {
    "webkb": "linqs",
    "webkb_geom_gcn": "geom_gcn",
    "generated_graph": "generated",
    "graph": "own",
}
FEWEST_VERTICES = 5  # so that each part of a split has one


def plan_dataset(dataset: DatasetSettings, *, whole: bool = False) -> Planned:
    """With `whole`, as it would be planned from a whole copy, without looking for one."""

    def replanned(**changes: Any) -> Planned:
        other = plan_dataset(dataset.model_copy(update=changes), whole=whole)
        context = {**other.prepared.context, "is_quiet": "seed" in changes}
        return replace(other, prepared=replace(other.prepared, context=context))

    return replace(_planned(dataset, whole), settings=dataset, replanned=replanned)


def _planned(dataset: DatasetSettings, whole: bool) -> Planned:
    if isinstance(dataset, SceneSettings):
        return _scene(dataset)
    if isinstance(dataset, GraphSettings):
        return _graphs(dataset)
    if dataset.kind in BY_HAND and not (whole or sources_of(dataset)):
        raise NotSupplied(BY_HAND[dataset.kind])
    images = dataset.model_copy(update={"kind": IMAGES_OF.get(dataset.kind, dataset.kind)})
    card = whole_card(images) if whole else card_of(images)
    return _images(images, card, SPLIT_OF.get(dataset.kind))


def _preparation(
    job: str, settings: Mapping[str, Any], cost: Cost, published: Download | None, **context: Any
) -> Task:
    """`context` has the `loader`, and the `sources` that spare the download if there are any."""
    kind, download = settings["kind"], None
    if published and not context["sources"]:
        by_hand = f"To supply it by hand, add `source: <{published.by_hand}>` to the dataset."
        download = Task(
            "download",
            f"download-{kind}",
            "beyondtask.pipeline.download",
            published.checksums,
            context={"url": published.url, "by_hand": by_hand},
            cost=Cost(disk_mb=published.megabytes),
        )
    return Task(
        "prepare",
        f"prepared-{kind}",
        f"beyondtask.data.{job}",
        settings,
        named_modules=(context["loader"],),
        context=context | {"download": download and str(download.folder)},
        after=(download,) if download else (),
        cost=cost,
    )


def _surveyed(
    stored: dict[str, Any], files: Any, loader: str, survey: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """The stored card, unless the files or the code that reads them have changed."""
    stamp = digest([files, code_of(loader)])
    return stored if stored.get("surveyed") == stamp else survey() | {"surveyed": stamp}


def _images(dataset: ImageSettings, card: Card, split: str | None) -> Dataset:
    wanted = wanted_of(dataset)
    channels, is_table = card.columns or wanted.channels, bool(card.columns)
    train, test, fraction = card.train, card.test, None
    if test is None:
        assert not isinstance(dataset, BuiltIn | Cub)
        fraction = dataset.test_fraction
        usual = [held_out_count(count, fraction) for count in train]
        test = (card.drawn or {}).get(draw_of(dataset), usual)
        train = [count - held_out for count, held_out in zip(train, test, strict=True)]
    train_limit, train = _limited(train, dataset.limits[0])
    test_limit, test = _limited(test, dataset.limits[1])
    settings = Preparation(
        kind=dataset.kind,
        content=card.content,
        complete=card.complete,
        format=card.loader,
        channels=channels,
        size=wanted.size,
        test_fraction=fraction,
        train_per_class=train_limit,
        test_per_class=test_limit,
        seed=dataset.seed if fraction or train_limit or test_limit else 0,
    )

    images = sum(train) + sum(test)
    megabytes = images * channels * (4 if is_table else wanted.size**2) / 1e6
    memory_mb = 500 + (6 * megabytes if is_table else 0)
    if card.loader in ("folders", "regression", "imdb_wiki"):
        memory_mb += LISTING_MB_PER_FILE * (sum(card.train) + sum(card.test or ()))
    if (dataset.kind, card.loader) == ("mini_imagenet", "imagenet_pickles"):
        memory_mb += MINI_IMAGENET_PICKLE_MB
    decoding = GFLOP_PER_PHOTOGRAPH if card.loader == "imagenet" else GFLOP_PER_IMAGE
    gflop = images * max(decoding, GFLOP_PER_IMAGE * (wanted.size / 32) ** 2)
    official = OFFICIAL.get(dataset.kind)
    prepared = _preparation(
        "tables.prepare" if is_table else "prepare",
        settings.model_dump(),
        Cost(gflop, memory_mb, megabytes),
        _published(dataset.kind) if official else None,
        loader=loader_module(card.loader),
        sources=sources_of(dataset),
        official_files=list(official.md5) if official else [],
        official_classes=wanted.classes,
        options=wanted.options,
        levels=card.levels,
        corrected=card.corrected,
    )
    shrunk = [
        f"WARNING: its images are about {side:g} pixels a side, and are enlarged to {wanted.size}. "
        "So it counts as a reduced copy"
        for side in filter(None, [card.side])
        if side < wanted.size
    ]
    return Dataset(
        prepared,
        dataset.kind,
        [*card.notes, *shrunk],
        card.classes,
        train,
        test,
        channels,
        wanted.size,
        has_targets=dataset.holds.endswith("with targets"),
        is_table=is_table,
        groups=CIFAR100_SUPERCLASSES if dataset.kind == "cifar100" else card.groups,
        roles=card.roles or (published_split(split) if split else None),
        is_shrunk=bool(shrunk),
        brings_split=bool(card.roles and split),
    )


def _limited(counts: Sequence[int], limit: int | None) -> tuple[int | None, Sequence[int]]:
    """A limit that cuts nothing is dropped, so that it stays out of the hash."""
    if limit is None or limit >= max(counts):
        return None, counts
    return limit, [min(count, limit) for count in counts]


def _published(kind: str) -> Download:
    official = OFFICIAL[kind]
    pixels = (sum(official.train) + sum(official.test)) * official.channels * official.size**2
    by_hand = f"a folder with {', '.join(official.md5)}"
    return Download(
        official.url, {"md5": official.md5}, by_hand, {}, CUB_MB if kind == "cub" else pixels / 1e6
    )


def _scene(scene: SceneSettings) -> Scene:
    sources: Sequence[str] = ()
    card: dict[str, Any]
    if isinstance(scene, MatScene):
        name, sources = "mat", scene.source
        options = scene.model_dump(
            mode="json", include={"spectra", "abundances", "materials", "rows"}
        )
    elif isinstance(scene, Houston):
        name, sources, options, card = "houston", scene.source, HOUSTON, DOWNLOADS["houston"].card
    else:
        name, options = "generated", GENERATED_SCENE
        card = {"pixels": options["side"] ** 2, "bands": options["bands"]}
    loader = f"beyondtask.data.scenes.{name}"

    def update(stored: dict[str, Any]) -> dict[str, Any]:
        entries = list_sources(sources)
        md5 = [entry.md5 for entry in entries]
        return _surveyed(stored, md5, loader, lambda: module_of(loader).load(entries, options).card)

    if sources:
        key, required = [sorted(sources), options], ("pixels", "bands", "rows", "content")
        card = cards.card(scene.kind, key, update, required)
    settings = scene.model_dump(include={"kind", "test_fraction", "seed"})
    # The other kinds are the same wherever they come from.
    settings["content"] = card["content"] if isinstance(scene, MatScene) else digest(options)
    left_out, megabytes = card.get("left_out"), card["pixels"] * card["bands"] * 4 / 1e6
    prepared = _preparation(
        *("scenes.prepare", settings, Cost(1, 8 * megabytes, megabytes), DOWNLOADS.get(scene.kind)),
        loader=loader,
        sources=sources,
        options=options,
        corrected=(["no-data"] if left_out else []),
    )
    no_maps = "the files do not give the scene's shape, so it gets no maps. Set `rows`."
    notes = [left_out] if left_out else [] if card.get("rows", True) else [no_maps]
    return Scene(prepared, scene.kind, notes, card["pixels"], card["bands"])


def _graphs(dataset: GraphSettings) -> Graphs:
    loader = f"beyondtask.data.graphs.{GRAPH_LOADERS[dataset.kind]}"
    sources, options = dataset.source if isinstance(dataset, WebKb) else (), {}
    if isinstance(dataset, OwnGraph):
        sources = (dataset.source, dataset.edges)
        options = dataset.model_dump(mode="json", exclude={"kind", "source", "edges"})

    def update(stored: dict[str, Any]) -> dict[str, Any]:
        from beyondtask.data.graphs.graph import facts_of, graph_files  # late: it loads NumPy

        entries = graph_files(sources, options)
        files = [options, *([entry.parts, entry.md5] for entry in entries)]
        return _surveyed(
            stored, files, loader, lambda: facts_of(module_of(loader).load(entries, **options))
        )

    if (published := DOWNLOADS.get(dataset.kind)) and not sources:
        card = published.card
    else:
        key, required = [*sorted(sources), *options.values()], ("shapes", "content")
        card = cards.card(dataset.kind, key, update, required)
    if min(nodes for nodes, _ in card["shapes"].values()) < FEWEST_VERTICES:
        raise InputError(f"a graph has under {FEWEST_VERTICES} vertices, which cannot be split.")
    megabytes = sum(nodes * features for nodes, features in card["shapes"].values()) * 4 / 1e6
    notes = list(card.get("notes", ()))
    prepared = _preparation(
        "graphs.prepare",
        {"kind": dataset.kind, "content": card["content"]},
        Cost(1, 8 * megabytes, megabytes),
        published,
        loader=loader,
        sources=sources,
        options=options,
        corrected=upgraded_graph_card(card)["corrected"],
    )
    if published and card["content"] != published.card["content"]:
        notes.append("its pages, links or splits are not the published ones. It is used as it is.")
    return Graphs(prepared, dataset.kind, notes, card["shapes"])
