"""Tables as LaTeX (booktabs) and as Markdown, in which text stays text."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

_MATH = {"α": "alpha", "ε": "varepsilon", "λ": "lambda", "σ": "sigma", "±": "pm", "∞": "infty"}
_MATH |= {"≤": "leq", "≥": "geq", "×": "times", "⌈": "lceil", "⌉": "rceil"}
_LATEX = {
    **{symbol: f"\\{symbol}" for symbol in "#$%&_{}"},
    **{symbol: f"{{{symbol}}}" for symbol in "[]*-"},  # after \\, or beside another, they would act
    **{symbol: f"\\ensuremath{{\\{name}}}" for symbol, name in _MATH.items()},
    "−": r"\ensuremath{-}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
}

PAGE_POINTS = 345  # the width of the text in LaTeX's `article`
# The points that a character takes, and those between two columns.
NORMAL, SMALL = (5, 12), (4.25, 6)
_IN_SMALL = "{\\footnotesize\\setlength{\\tabcolsep}{3pt}\n%s\\par}\n"


@dataclass(frozen=True)
class Typeset:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_numeric: Sequence[bool]
    bold: Sequence[Sequence[int]] = ()  # the row and the column of each such cell
    note: str = ""

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Typeset":
        numeric = [not any(isinstance(value, str) for value in table[column]) for column in table]
        return cls(list(table), [list(map(shown, row)) for row in table.itertuples(False)], numeric)

    def write(self, stem: Path) -> None:
        for suffix, text in {"tex": self.latex(), "md": self.markdown()}.items():
            stem.with_name(f"{stem.name}.{suffix}").write_text(text, encoding="utf-8")

    def latex(self) -> str:
        header, *rows = (
            " & ".join(row) + r" \\" for row in self._cells(_for_latex, r"\textbf{%s}")
        )
        columns = "".join("r" if right else "l" for right in self.is_numeric)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows]
        note = (
            [rf"\par\smallskip{{\footnotesize {_for_latex(self.note)}\par}}"] if self.note else []
        )
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", *note, ""])

    def latex_across_a_page(self) -> str:
        """If it is too wide, in smaller type, and in parts that each repeat the first column."""
        if self._fits(range(len(self.header)), *NORMAL):
            return self.latex()
        parts = [[0]]
        for column in range(1, len(self.header)):
            if len(parts[-1]) > 1 and not self._fits([*parts[-1], column], *SMALL):
                parts.append([0])
            parts[-1].append(column)
        blocks = (self._only(part, self.note if part is parts[-1] else "") for part in parts)
        return _IN_SMALL % "\\par\\smallskip\n".join(block.latex() for block in blocks)

    def _fits(self, columns: Sequence[int], character: float, gap: float) -> bool:
        longest = (max(len(row[at]) for row in (self.header, *self.rows)) for at in columns)
        return character * sum(longest) + gap * len(columns) <= PAGE_POINTS

    def _only(self, columns: list[int], note: str) -> "Typeset":
        """Without the rows that are then empty."""
        kept = [at for at, row in enumerate(self.rows) if any(row[c] for c in columns[1:])]
        return Typeset(
            [self.header[column] for column in columns],
            [[self.rows[row][column] for column in columns] for row in kept],
            [self.is_numeric[column] for column in columns],
            [[kept.index(row), columns.index(at)] for row, at in self.bold if at in columns],
            note,
        )

    def markdown(self) -> str:
        header, *rows = self._cells(_for_markdown, "**%s**")
        rule = ["---:" if right else "---" for right in self.is_numeric]
        table = "".join(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *rows))
        return table + (f"\n{_for_markdown(self.note)}\n" if self.note else "")

    def _cells(self, escape: Callable[[str], str], in_bold: str) -> list[list[str]]:
        cells = [list(map(escape, row)) for row in (self.header, *self.rows)]
        for row, column in self.bold:
            cells[row + 1][column] = in_bold % cells[row + 1][column]
        return cells


def shown(value: Any) -> str:
    """Text on one line, or a number with four significant digits and every digit of a count."""
    if isinstance(value, str):
        return " ".join(value.split())
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    size = abs(value)
    text = f"{size:.0f}" if 1e4 <= size < 1e12 else "∞" if math.isinf(size) else f"{size:.4g}"
    return f"−{text}" if value < 0 else text


def backbone_title(name: str) -> str:
    return "raw inputs" if name == "none" else name


def _for_latex(text: str) -> str:
    return "".join(_LATEX.get(symbol, symbol) for symbol in text)


def _for_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|~&$@]|:(?=\S)|(?<=www)\.)", r"\\\1", text)
