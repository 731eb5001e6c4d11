"""Fill the manual's tables and counts from the report on our own runs, in results/reference.

A part stands between `<!-- from NAME -->` and `<!-- end -->`. NAME is `headline`, `settled`, or a
table, as in `mixup/spirals/errors`. `python -m beyondtask.reference.results` rewrites them.
"""

import re
import shutil
import textwrap
from pathlib import Path

import pandas as pd

from beyondtask.analysis.typeset import Typeset, shown
from beyondtask.bundle import REFERENCE, workflow_root
from beyondtask.store.records import RESULTS

FOLDER = RESULTS / REFERENCE
PAGES = ("README.md", "docs/results.md")

_PART = re.compile(r"(<!-- from (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
_FIGURE = re.compile(r"\]\(((?:docs/)?figures/([\w.-]+\.png))\)")


def filled(page: str) -> str:
    return _PART.sub(lambda found: found[1] + _part(found[2]) + found[3], page)


def _part(name: str) -> str:
    if name not in ("headline", "settled"):
        return (FOLDER / "tables" / f"{name}.md").read_text("utf-8")
    claims = pd.read_csv(FOLDER / "claims.csv", dtype={"chapter": str})
    claims = claims[claims["protocol"].notna() & claims["chapter"].str.isdigit()]
    tested = claims[claims["scale"] == "thesis"]
    return _headline(claims, tested) if name == "headline" else _settled(tested)


def _headline(claims: pd.DataFrame, tested: pd.DataFrame) -> str:
    outcomes = tested.drop_duplicates("claim")["outcome"].value_counts()
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    text = (
        f"Of the thesis's {claims['claim'].nunique()} claims that need runs, "
        f"{tested['claim'].nunique()} have been tested at its scale, and **{outcomes.sum()} are "
        f"settled**: {counts}."
    )
    return textwrap.fill(text, 100) + "\n"


def _settled(tested: pd.DataFrame) -> str:
    table = tested[["claim", "protocol", "published"]].fillna("")
    ends = (tested["low"].map(shown) + " to " + tested["high"].map(shown)).replace(" to ", "")
    table = table.rename(columns={"published": "published, or expected"})
    table = table.assign(ours=tested["ours"], interval=ends, verdict=tested["verdict"])
    return Typeset.of(table).markdown()


def main() -> None:
    for path in (workflow_root() / name for name in PAGES):
        path.write_text(text := filled(path.read_text("utf-8")), "utf-8")
        for place, name in _FIGURE.findall(text):
            shutil.copyfile(FOLDER / "figures" / Path(*name.split("-")), path.parent / place)


if __name__ == "__main__":
    main()
