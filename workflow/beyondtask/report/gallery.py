"""An experiment's figures with their captions, for the page and for Snakemake's own report."""

import base64
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from PIL import Image

from beyondtask.claims.ledger import Entry
from beyondtask.claims.tabulated import Experiment
from beyondtask.drawing.settings import file_safe
from beyondtask.store.hashing import text_digest
from beyondtask.store.records import write_json
from beyondtask.studies.story import Story

WIDEST_PIXELS, TALLEST_PIXELS = 1600, 8000
PIXELS_PER_CSS_PIXEL = 1.5


@dataclass(frozen=True)
class Picture:
    path: Path
    caption: str
    experiment: str
    key: str  # what the patterns of a story are matched with

    @property
    def anchor(self) -> str:
        return "figure-" + text_digest("/".join(self.path.parts[-3:]))

    @property
    def own_caption(self) -> str:
        """Without the tables and figures of the thesis that it would stand for."""
        return re.sub(r"^(Table|Figure)s? \d[^.]*\. (?=.)", "", self.caption)

    def embedded(self) -> dict[str, str | int]:
        """The attributes of its `img`."""
        with Image.open(self.path) as stored:
            image, buffer = stored.convert("RGB"), io.BytesIO()
        width, height = (round(side / PIXELS_PER_CSS_PIXEL) for side in image.size)
        image.thumbnail((WIDEST_PIXELS, TALLEST_PIXELS))
        image.save(buffer, "WEBP", quality=85, method=2)
        source = "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()
        return {"src": source, "width": width, "height": height, "alt": self.caption}


def pictures_of(experiment: Experiment, story: Story) -> Iterator[Picture]:
    """In the order of the captions."""
    if not experiment.figures:
        return
    left = [name for name in experiment.figures.record["files"] if name.endswith(".png")]
    for pattern, caption in [*story.captions.items(), ("*", "")]:
        for name in list(left):
            if fnmatchcase(key := f"{experiment.kind}/{name.removesuffix('.png')}", pattern):
                left.remove(name)
                yield Picture(experiment.figures.file(name), caption, experiment.name, key)


def pictures_for(entry: Entry, story: Story) -> list[Picture]:
    """Of its experiment's, those that the claim names, or else all whose captions name it."""
    assert entry.experiment
    assert entry.evidence
    pictures = list(pictures_of(entry.experiment, story))
    if named := entry.evidence.figure:
        stem = file_safe(named)
        exact = [one for one in pictures if one.path.stem == stem]
        return exact or [one for one in pictures if one.path.stem.startswith(stem)]
    return [
        one
        for one in pictures
        if entry.source in _sources(one.caption) or one.caption.startswith(f"{entry.source}. ")
    ]


def _sources(caption: str) -> set[str]:
    """`Figures 33 to 35 and 40. …` names four."""
    if not (opening := re.match(r"(Table|Figure)s? ((?:\d+|, | and | to )+)", caption)):
        return set()
    spans = re.findall(r"(\d+)(?: to (\d+))?", opening[2])
    numbers = (n for low, high in spans for n in range(int(low), int(high or low) + 1))
    return {f"{opening[1]} {number}" for number in numbers}


def leading_pictures(
    experiments: Sequence[Experiment], story: Story, entries: Sequence[Entry]
) -> list[Picture]:
    """One for each leading pattern, from the experiment that most claims rest on."""
    ranked = sorted(experiments, key=lambda one: -sum(e.experiment is one for e in entries))
    pictures = [picture for one in ranked for picture in pictures_of(one, story)]
    matches = ([one for one in pictures if fnmatchcase(one.key, lead)] for lead in story.leading)
    return [found[0] for found in matches if found]


def write_index(
    out: Path, folder: Path, experiments: Sequence[Experiment], stories: Mapping[str, Story]
) -> None:
    """What `snakemake --report` shows. `out` will be renamed to `folder`."""
    verdict = {"category": "Verdict", "subcategory": "All studies"}
    items = [
        verdict | {"path": folder.parent / name, "caption": caption}
        for name, caption in (
            ("report.html", "The scoreboard, and every study's claims, tables and figures."),
            ("claims.csv", "Every claim of the thesis, with its verdict and its scale."),
        )
    ]
    for one in experiments:
        place = {"category": stories[one.study].title, "subcategory": one.name}
        items += [
            place | {"path": picture.path, "caption": picture.caption}
            for picture in pictures_of(one, stories[one.study])
        ]
    (out / "captions").mkdir()
    for number, item in enumerate(items):
        name = f"captions/{number}.rst"
        (out / name).write_text(f"{item['caption']}\n", encoding="utf-8")
        item |= {"path": str(item["path"]), "caption": str(folder / name)}
    write_json(out / "index.json", {"items": items})
