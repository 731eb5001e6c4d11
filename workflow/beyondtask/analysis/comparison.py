"""Compare methods two by two on held-out data, and name the one that validation data choose."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from beyondtask.analysis.choice import RUN, is_trivial
from beyondtask.analysis.design import OVER_SEEDS, Design
from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.quantities import better_of
from beyondtask.analysis.runs import COUNTS, Run, diverged_in
from beyondtask.analysis.summary import BY_SEED, Minus, summarise
from beyondtask.analysis.variants import variant_names

FEWEST_THAT_TIE = 6  # fewer can all differ by one amount by chance: a sign test misses 5%


def answers(sentences: Iterable[str], counts: Mapping[str, int]) -> pd.DataFrame:
    """The table `answers`, which leads the report of a configuration that reproduces nothing."""
    return pd.DataFrame({"answer": list(sentences) or ["There is nothing to compare."], **counts})


class Comparisons:
    """Of the rows that stand for each method, in each case of `within`."""

    def __init__(
        self,
        seeds: pd.DataFrame,
        measure: str,
        called: str,
        design: Design = OVER_SEEDS,
        within: Sequence[str] = (),
    ) -> None:
        seeds = seeds.assign(name=variant_names(seeds))
        self._seeds, self._called, self._design, self._within = seeds, called, design, within
        cases = seeds.groupby([*within]) if within else [((), seeds)]
        self._cases = [
            _Case(dict(zip(within, values, strict=True)), rows, measure, called, design)
            for values, rows in cases
        ]

    @cached_property
    def model(self) -> Run | None:
        """The run to use: the chosen method's first, however it did on the held-out samples."""
        first = self._cases[0]
        rows = first.seeds[first.seeds["name"].isin(first.chosen[:1]) & (first.seeds["runs"] > 0)]
        return rows[RUN].iloc[0] if len(rows) and RUN in rows else None

    def tables(self, model: Run | None = None) -> Tables:
        """`model` is the run that has the network, if that is not the one which was scored."""
        pairs, standings = (
            pd.concat([getattr(case, part).assign(**case.values) for case in self._cases])
            for part in ("pairs", "standings")
        )
        pairs = pairs[[*self._within, *pairs.columns.drop([*self._within])]].reset_index(drop=True)
        own = self._seeds[~is_trivial(self._seeds)].drop_duplicates(["name", "seed"])
        sentences = [text for case in self._cases if (text := " ".join(case.sentences()))]
        sentences += self._on_model(model or self.model)
        rows = {key: key for key in (*self._within, "method", "minus")}
        values = {"difference": f"difference in {self._called}"}
        return {
            "comparisons": Paper(pairs, rows, values, design=self._design),
            "standings": standings.drop(columns=BY_SEED),
            "answers": answers(sentences, own[list(COUNTS)].sum().to_dict()),
        }

    def _on_model(self, run: Run | None) -> Iterator[str]:
        if run:
            [name] = variant_names(pd.DataFrame([run.labels | {"tuned": ""}]))
            which = f"The model to use is that of {name}, at seed {run.labels['seed']}"
            if self._design.keeps_weights:
                yield f'{which}: `beyondtask.load_model("{run.labels["folder"]}")`'
            else:
                yield f"{which}. Set `keep_weights: true` to have it stored."


@dataclass
class _Case:
    values: dict[str, object]  # of `within`
    seeds: pd.DataFrame
    measure: str
    called: str
    design: Design

    @cached_property
    def _summary(self) -> pd.DataFrame:
        """A row for each name, with its difference from each."""
        seeds, validation = self.seeds, f"validation_{self.measure}"
        beside: dict[str, Minus | pd.Series] = {
            f"less_{at}": Minus(seeds["name"] == name) for at, name in enumerate(self._names)
        }
        if validation in seeds and self.design.is_validated:
            beside["validation"] = seeds[validation]
        table = summarise(seeds, ["name", "method"], [self.measure], beside, self.design)
        return table.set_index("name")

    @cached_property
    def _names(self) -> list[str]:
        return list(self.seeds["name"].unique())

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Every name minus each of the methods before it."""
        table, by_name = self._summary, self.seeds.set_index(["name", "seed"])
        rows = []
        for place, name in enumerate(self._names):
            for at, other in enumerate(self._names[:place]):
                if table["method"][name] != table["method"][other]:
                    found = table.loc[name, [f"less_{at}{end}" for end in ("", "_low", "_high")]]
                    theirs = by_name.loc[other].add_suffix("_other")
                    both = by_name.loc[name].join(theirs, how="inner")
                    counts = (
                        (both["runs"] * both["runs_other"]).sum(),
                        len(both),
                        both[["diverged", "diverged_other"]].max(axis=1).sum(),
                    )
                    rows.append([name, other, *found, *counts])
        columns = ["method", "minus", "difference", "low", "high", *COUNTS]
        return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[2:5], float))

    @cached_property
    def _wins(self) -> list[tuple[str, str]]:
        """The better and the worse of each pair that differs clearly, with no diverged run."""
        pairs, lost = self.pairs, self._lost.index
        is_tie = np.isclose(pairs["low"], pairs["high"]) & (pairs["runs"] < FEWEST_THAT_TIE)
        is_whole = ~pairs["method"].isin(lost) & ~pairs["minus"].isin(lost)
        clear = pairs[((pairs["low"] > 0) | (pairs["high"] < 0)) & ~is_tie & is_whole]
        wants_less = better_of(self.measure) == "min"
        return [
            (row.method, row.minus)
            if (row.difference < 0) == wants_less
            else (row.minus, row.method)
            for row in clear.itertuples()
        ]

    @cached_property
    def _lost(self) -> pd.DataFrame:
        return self._summary[self._summary["diverged"] > 0]

    @cached_property
    def _whole(self) -> pd.DataFrame:
        return self._summary[(self._summary["diverged"] == 0) & (self._summary["runs"] > 0)]

    @cached_property
    def _trivial(self) -> list[str]:
        return list(self.seeds["name"][is_trivial(self.seeds)].unique())

    @cached_property
    def chosen(self) -> list[str]:
        """Those that tie as the best on validation samples, once every method has been there."""
        rivals = self._summary.drop([*self._lost.index, *self._trivial])
        if "validation" not in rivals or rivals.empty or rivals["validation"].isna().any():
            return []
        best = rivals["validation"].agg(better_of(self.measure))
        return list(rivals.index[np.isclose(rivals["validation"], best, rtol=1e-9, atol=0)])

    @property
    def standings(self) -> pd.DataFrame:
        """A row for each method, for the table of all datasets. It is `clearly_best` if it is
        clearly ahead of every other that did not diverge.
        """
        table, whole = self._summary, set(self._whole.index)
        rivals = set(table.index) - set(self._lost.index)
        beaten = {name: {worse for better, worse in self._wins if better == name} for name in whole}
        is_alone = table.groupby("method")["method"].transform("size") == 1
        values = self.seeds.groupby("name")["value"].first().astype(float)
        return pd.DataFrame(
            {
                "method": table["method"].where(is_alone, table.index),
                "variant_of": table["method"],
                "value": values[table.index],
                "called": self.called,
                **table[["measure", "mean", "low", "high"]],
                "validation": table.get("validation", np.nan),
                "chosen": table.index.isin(self.chosen[:1]),
                "clearly_best": [
                    n in whole and {n} < rivals <= {n, *beaten[n]} for n in table.index
                ],
                "trivial": table.index.isin(self._trivial),
                **table[[*COUNTS, BY_SEED]],
            }
        )

    def sentences(self) -> Iterator[str]:
        if self._whole.empty and self._lost.empty:
            return
        yield from (f"{value}-{key.removesuffix('s')}:" for key, value in self.values.items())
        if self.chosen:
            yield from self._on_the_chosen()
        elif len(self._whole) > 1:
            yield from self._on_all_pairs()
        if len(self._lost):
            lost = self._lost[["runs", "diverged"]]
            losses = "; ".join(f"{name} {diverged_in(*own)} seeds" for name, own in lost.iterrows())
            yield f"A method that diverges comes last: {losses}."
        if len(self._whole) > 1 and self._has_intervals:
            yield f"Intervals are 95%. {self.design.meaning}"
        elif len(self._whole) > 1:
            yield "One run of each gives no interval, so nothing is called a lead or a tie."

    @property
    def _has_intervals(self) -> bool:
        return bool(self.pairs["low"].notna().any())

    def _on_the_chosen(self) -> Iterator[str]:
        best, *tied = self.chosen
        row = self._summary.loc[best]
        value = f"{self.called} of {row['validation']:.3g}"
        if tied:
            yield f"On the validation data it is a tie: {_listed(self.chosen)} have a mean {value}."
            yield f"The first, {best}, is taken."
        else:
            yield f"The validation data choose {best}, with a mean {value}."
        if row["runs"]:
            ends = f" ({row['low']:.3g} to {row['high']:.3g})" if pd.notna(row["low"]) else ""
            yield f"On held-out data it has {row['mean']:.3g}{ends}."
            ahead = [worse for better, worse in self._wins if better == best]
            behind = [better for better, worse in self._wins if worse == best]
            ties = [name for name in self._whole.index if name not in (best, *ahead, *behind)]
            if ahead:
                yield f"There it is clearly ahead of {_listed(ahead)}."
            if behind:
                yield f"It is clearly behind {_listed(behind)}."
            if ties and self._has_intervals:
                yield f"It ties with {_listed(ties)}: these runs cannot tell them from it."

    def _on_all_pairs(self) -> Iterator[str]:
        for better in dict.fromkeys(better for better, _ in self._wins):
            beaten = [worse for other, worse in self._wins if other == better]
            mean = f"{self.called} {self._summary['mean'][better]:.3g}"
            yield f"On held-out data, {better} ({mean}) is clearly ahead of {_listed(beaten)}."
        if len(self._wins) < len(self.pairs) and self._has_intervals:
            which = "Every other pair" if self._wins else "Every pair of methods"
            yield f"{which} is a tie: these runs cannot tell them apart."
        if not self.design.is_validated:
            yield "No method is chosen, since nothing was set aside for validation."
        if len(self._names) > self.seeds["method"].nunique():
            yield "Picking from a sweep on held-out data flatters it: set `validation_fraction`."


def _listed(names: Sequence[str]) -> str:
    """A name may hold commas."""
    return " and ".join(filter(None, ["; ".join(names[:-1]), names[-1]]))
