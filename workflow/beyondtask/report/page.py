"""report.html: one file, which needs no network."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from beyondtask.analysis.runs import diverged_in
from beyondtask.analysis.typeset import backbone_title, shown
from beyondtask.claims.choosing import NOT_PLANNED
from beyondtask.claims.ledger import Entry
from beyondtask.claims.outcomes import HINTS, OUTCOMES, by_claim, deciding, with_standing
from beyondtask.claims.tabulated import Experiment
from beyondtask.claims.verdicts import NOT_RUN, Measurement
from beyondtask.pipeline.provenance import made_by
from beyondtask.report import scoreboard
from beyondtask.report.gallery import Picture, leading_pictures, pictures_for, pictures_of
from beyondtask.store.records import RESULTS, read_json
from beyondtask.studies.experiments import Described
from beyondtask.studies.story import BEYOND, Story

ASSETS = Path(__file__).parent / "assets"


def render(
    settings: Mapping[str, Any],
    stories: Mapping[str, Story],
    experiments: Sequence[Experiment],
    waiting: Sequence[Described],
    entries: Sequence[Entry],
    typeset: Sequence[Path],
    spending: Picture | None,
    comparison: Sequence[Mapping[str, Any]],
) -> str:
    run_lists: dict[tuple[Experiment, tuple[str, ...]], str] = {}

    def runs_anchor(experiment: Experiment, folders: Sequence[str]) -> str:
        return run_lists.setdefault((experiment, tuple(folders)), f"runs-{len(run_lists)}")

    environment = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": shown, "measured": measured, "link": _link, "coded": _coded}
    environment.filters["facet"] = lambda own, name: scoreboard.facets(own)[name]
    environment.globals |= {"runs_anchor": runs_anchor, "pictures_of": pictures_of}
    environment.globals |= {"run_rows": _run_rows(experiments)}
    environment.globals |= {"leading_pictures": leading_pictures, "pictures_for": pictures_for}
    environment.globals |= {"zip": zip, "first_tables": _first_tables, "words_of": _words_of}
    every = [*experiments, *waiting]
    reproduces = any(one.reproduces for one in every) or not every
    judges = any(entry.experiment for entry in entries) or any(w.speaks_of_thesis for w in waiting)
    # A note on an experiment that no claim rests on stands with it, and not above the verdicts.
    speaking = {entry.experiment for entry in entries}
    aside = {one.target for one in experiments if reproduces and one not in speaking}
    notes_by_place = defaultdict(list)
    for about, note in settings["notes_on_data"]:
        notes_by_place[about if about in aside else "top"].append(f"{about}: {note}")
    not_run = defaultdict(list)
    for first, *others in scoreboard.fitting(entries, {"standing": NOT_RUN}):
        notes = dict.fromkeys(entry.note for entry in (first, *others))
        not_run[
            first.study, " ".join(note for note in notes if note != NOT_PLANNED) or NOT_PLANNED
        ].append(first)
    return environment.get_template("report.html").render(
        reproduces=reproduces,
        judges=reproduces or judges,
        beyond=BEYOND,
        name=settings["configuration"]["name"],
        configuration=yaml.safe_dump(
            settings["configuration"], allow_unicode=True, default_flow_style=None
        ),
        notes=settings["notes"],
        repeats=settings["repeats"],
        notes_by_place=notes_by_place,
        stories=stories,
        experiments=experiments,
        waiting=waiting,
        entries=entries,
        claims=by_claim(entries),
        headline=scoreboard.headline(entries),
        warning=scoreboard.warning(entries),
        correction=scoreboard.correction(entries),
        boards=scoreboard.boards(entries),
        typeset=typeset,
        spending=spending,
        comparison=comparison,
        outcomes={word: with_standing(entries, word) for word in OUTCOMES[:-1]},
        hints={word: with_standing(entries, word) for word in HINTS[:-1]},
        deciding=deciding,
        facets=scoreboard.facets,
        fitting=partial(scoreboard.fitting, entries),
        chapters=scoreboard.CHAPTERS,
        titles=scoreboard.TITLES,
        explorers=list(_explorers(experiments)),
        not_run=not_run,
        run_lists=run_lists,
        **_provenance(experiments),
    )


def measured(entry: Entry) -> tuple[str, str]:
    """Our value and its interval, to the digits that the interval can bear."""
    ours, interval = _rounded(found := entry.found)
    return ", ".join(filter(None, [ours, diverged_in(found.runs, found.diverged)])), interval


def _rounded(found: Measurement) -> tuple[str, str]:
    is_usual = found.has_interval and math.isfinite(found.ours + found.low + found.high)
    if not is_usual or found.low == found.high:
        ends = (found.low, found.high) if found.has_interval else ()
        return shown(found.ours), " to ".join(map(shown, ends))
    digits = max(0, 1 - math.floor(math.log10((found.high - found.low) / 2)))
    ours, low, high = (
        f"{v:z.{digits}f}".replace("-", "−") for v in (found.ours, found.low, found.high)
    )
    return ours, f"{low} to {high}"


def _first_tables(experiment: Experiment) -> list[str]:
    """Its study's main one, and those that weigh one choice against another."""
    names = list(experiment.tables.result["typeset"])
    return list(dict.fromkeys([*names[:1], *(n for n in names if n in ("comparisons", "leads"))]))


def _words_of(own: Sequence[Entry]) -> str:
    """What a search finds a claim by, beside its own text."""
    first = own[0]
    chapter = f"chapter {first.chapter}" if first.chapter != BEYOND else "beyond"
    said = (word for entry in own for word in (entry.said, entry.data))
    return " ".join(dict.fromkeys([chapter, first.study, first.standing, first.published, *said]))


def _coded(text: str) -> Markup:
    """With what is between backticks set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _link(path: Path | str) -> str:
    """From results/<name>/, whatever that folder comes to be called."""
    return quote("/".join(Path(path).relative_to(RESULTS).parts[1:]))


def _run_rows(experiments: Sequence[Experiment]) -> dict[str, dict[str, Any]]:
    """By folder."""
    rows = {}
    for runs in (one.table("runs") for one in experiments):
        labels = list(takewhile(lambda column: column != "status", runs.columns))
        for row in runs.to_dict("records"):
            given = [f"{key} {shown(row[key])}" for key in labels if shown(row[key])]
            rows[row["folder"]] = row | {"labels": ", ".join(given)}
    return rows


def _explorers(experiments: Sequence[Experiment]) -> Iterator[dict[str, Any]]:
    for one in experiments:
        if "explorer.json" in one.tables.record["files"]:
            for values in read_json(one.tables.file("explorer.json"))["backbones"]:
                yield values | {
                    "experiment": one.name,
                    "backbone": backbone_title(values["backbone"]),
                }


def _provenance(experiments: Sequence[Experiment]) -> dict[str, Any]:
    """A run that several experiments share is counted once."""
    runs = {folder: (one.study, run) for one in experiments for folder, run in one.runs.items()}
    seconds, commits, versions = defaultdict(list), defaultdict(list), defaultdict(set)
    for study, run in runs.values():
        made = run.record["provenance"]
        seconds[study, made.get("origin", ""), made["hardware"]].append(made["seconds"])
        source = f"{made_by(made)['release']}, {made['commit'] or 'not from a checkout'}"
        commits[source].append(made["finished"][:10])
        for library, version in made["versions"].items():
            versions[library].add(version)
    listed = pd.concat([pd.DataFrame(), *(one.table("runs") for one in experiments)])
    other_code = listed[listed["other_code"].astype(bool)]["folder"].nunique() if len(listed) else 0
    origins = Counter(run.record["provenance"].get("origin", "") for _, run in runs.values())
    return {
        "origins": origins,
        "seconds": seconds,
        "commits": commits,
        "versions": versions,
        "other_code": other_code,
    }
