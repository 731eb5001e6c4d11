import math
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from beyondtask.analysis.typeset import Typeset, shown

NAMES = ["[a]|b", "*x* _y_ `z`", r"\input{x} 5% $1 #2 & ~^", "<b>--</b> &amp;", "ε ± λ é", "![](u)"]
TABLE = pd.DataFrame(
    {"class_name": NAMES, "error": [1, -0.123456, math.nan, math.inf, 123456.7, 0]}
)


def test_numbers_keep_four_digits_and_counts_keep_all():
    assert list(map(shown, TABLE["error"])) == ["1", "−0.1235", "", "∞", "123457", "0"]
    assert [shown(11171146), shown(1e-5), shown(True), shown("a\n b")] == [
        "11171146",
        "1e-05",
        "True",
        "a b",
    ]


def test_markdown_renders_every_name_as_it_is():
    tokens = MarkdownIt().enable("table").parse(Typeset.of(TABLE).markdown())
    cells = [token.children for token in tokens if token.type == "inline"][::2]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert ["".join(child.content for child in cell) for cell in cells] == ["class_name", *NAMES]


def test_latex_leaves_no_character_active():
    lines = Typeset.of(TABLE).latex().splitlines()
    assert lines[:4] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"class\_name & error \\",
        r"\midrule",
    ]
    assert lines[4] == r"{[}a{]}\textbar{}b & 1 \\"
    assert lines[6].startswith(r"\textbackslash{}input\{x\} 5\% \$1 \#2 \& \textasciitilde{}")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_latex_compiles():
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("t.tex").write_text(
        preamble + Typeset.of(TABLE).latex() + r"\end{document}", encoding="utf-8"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


WIDE = Typeset(
    ["method", *(f"dataset number {n}" for n in range(6))],
    [["everywhere", *["12.345 ± 0.678"] * 6], ["only at the end", *[""] * 5, "1.000 ± 0.100"]],
    [False] + [True] * 6,
    bold=[[1, 6]],
    note="A note.",
)


def test_a_wide_table_is_cut_into_parts_that_lose_no_cell():
    first, last = WIDE.latex_across_a_page().split(r"\begin{tabular}")[1:]
    assert (first.count("12.345"), last.count("12.345")) == (3, 3)
    assert "only at the end" not in first
    assert "A note." not in first
    assert r"only at the end &  &  & \textbf{1.000" in last
    assert last.count("A note.") == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
@pytest.mark.parametrize(("method", "overflows"), [("latex", True), ("latex_across_a_page", False)])
def test_and_then_fits_the_page(method, overflows):
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}\centering"
    Path("t.tex").write_text(preamble + getattr(WIDE, method)() + r"\end{document}", "utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], capture_output=True, text=True)
    assert (done.returncode, "Overfull" in done.stdout) == (0, overflows)
