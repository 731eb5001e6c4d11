"""The figures of a comparison of criteria."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from beyondtask.analysis.choice import is_trivial
from beyondtask.analysis.design import Design
from beyondtask.analysis.variants import symbol_of, variant_names
from beyondtask.drawing.marks import (
    Figures,
    Frames,
    Look,
    Looks,
    choice_rows,
    label_ticks,
    lines,
    looks_of,
)
from beyondtask.drawing.style import GREY, PALETTE, panels
from beyondtask.store.records import Stored
from beyondtask.studies.fierce import sample_figures
from beyondtask.studies.fierce.measures import AXIS_LABELS, HEADLINE
from beyondtask.training.criteria.settings import COLUMNS

ENTROPIES = {"histogram_entropy": "histogram", "entropy": "anchors (Eq 33)"}


def figures(tables: Frames, stored: Stored) -> Figures:
    settings = stored.result["settings"]
    kind, target = settings["kind"], settings.get("target", "target")
    summary, design = tables["summary"], Design(**settings["design"])
    summary = summary[~is_trivial(summary)]  # it would dwarf the differences
    looks = looks_of(summary.assign(name=summary["method"]), "criterion")
    summary = summary.assign(name=variant_names(summary))
    looks |= {row.name: looks[row.method] for row in summary.itertuples()}
    shown = [(summary[summary["measure"] == m], "mean", AXIS_LABELS[m]) for m in HEADLINE[kind]]
    title = "On held-out samples, after the last epoch"
    yield "summary", choice_rows(title, shown, looks, design.passed_over)

    # The other tables have one variant of each method, which may be far from its first.
    chosen = dict(summary.loc[summary["chosen"], ["method", "name"]].to_numpy())
    tables = {
        key: table.assign(name=table["method"].replace(chosen)) if "method" in table else table
        for key, table in tables.items()
    }
    yield "epochs", _epochs(tables["epochs"], looks)
    yield "estimator", _estimator(tables["epochs"], summary)
    yield "reliability", _reliability(tables["reliability"], looks)
    swept = (*HEADLINE[kind], "entropy", *(() if kind == "continuous" else ("norm", "rank")))
    for parameter in sorted(set(summary["swept"]) - {""}):
        yield f"sweep_{parameter}", _sweep(summary, parameter, swept, looks, design)
    if "samples" in tables:
        yield "samples", sample_figures.samples(tables["samples"], target, looks)
    if "embedding" in tables:
        yield "embedding", sample_figures.embedding(tables["embedding"])
    has_maps = "maps" in tables and tables["maps"]["raw"].notna().any()  # imported runs have none
    for readout in ("raw", "transfer") if has_maps else ():
        yield f"maps_{readout}", sample_figures.maps(tables["maps"], readout)


def _sweep(
    summary: pd.DataFrame, parameter: str, measures: tuple[str, ...], looks: Looks, design: Design
) -> Figure:
    """Figure 24. The other methods are level lines, unless they trained on more samples."""
    shown = summary[summary["swept"].isin(["", parameter])]
    shown = shown[shown["tuned"] == ""] if "tuned" in shown else shown
    swept = shown[shown["swept"] == parameter]
    symbol = symbol_of(parameter, swept["criterion"].iloc[0])
    title = f"{'Trials, on' if design.refits else 'On'} held-out samples, against {symbol}"
    figure, all_axes = panels(len(measures), title)
    given = shown[parameter] if parameter in COLUMNS else None
    at = shown["value"].where(shown["parameter"] == parameter, given)
    shown = shown.assign(at=at.astype(float), name=shown["method"])
    sweeps = shown[shown["method"].isin(swept["method"]) & shown["at"].notna()]
    others = summary[summary["chosen"] & ~summary["method"].isin(swept["method"])]
    values, levels = np.unique(sweeps["at"]), others[:0] if design.refits else others
    for axes, measure in zip(all_axes, measures, strict=True):
        axes.set(xlabel=symbol, ylabel=AXIS_LABELS[measure])
        lines(axes, sweeps[sweeps["measure"] == measure], "at", "mean", looks)
        for row in levels[levels["measure"] == measure].dropna(subset="mean").itertuples():
            axes.axhline(row.mean, c=looks[row.name].color, ls="--", label=row.name)
        axes.set_xscale("symlog", linthresh=min(abs(values[values != 0]), default=1), linscale=0.5)
        axes.autoscale()
        label_ticks(axes, values)
    return figure


def _epochs(epochs: pd.DataFrame, looks: Looks) -> Figure:
    """Figure 20, with the entropy in bits and not rescaled."""
    validated = [name for name in epochs["measure"].unique() if name.startswith("validation_")]
    hidden = ["histogram_entropy", *(name.removeprefix("validation_") for name in validated)]
    on = (
        "Errors on validation samples, the rest on held-out ones"
        if validated
        else "On held-out samples"
    )
    by_measure = epochs[~epochs["measure"].isin(hidden)].groupby("measure", sort=False)
    figure, all_axes = panels(len(by_measure), f"{on}, during training")
    for axes, (measure, rows) in zip(all_axes, by_measure, strict=True):
        axes.set(xlabel="epoch", ylabel=AXIS_LABELS[measure.removeprefix("validation_")])
        lines(axes, rows, "epoch", "mean", looks)
        if 0 < 20 * (least := rows["mean"].min()) < (most := rows["mean"].max()):
            axes.set_ylim(least / 1.3, most * 1.3)
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
    return figure


def _estimator(epochs: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    """Figure 26, for each method."""
    found = summary[(summary["measure"] == "entropy_correlation") & summary["chosen"]]
    figure, all_axes = panels(len(found), "Two entropies of the features; r is the mean over seeds")
    looks = dict(zip(ENTROPIES.values(), [Look(GREY, "s", "--"), Look(PALETTE[0])], strict=True))
    for axes, row in zip(all_axes, found.itertuples(), strict=True):
        own = epochs[(epochs["method"] == row.method) & epochs["measure"].isin(ENTROPIES)]
        rescaled = own.groupby("measure")["mean"].transform(
            lambda y: (y - y.min()) / (y.max() - y.min() or 1)
        )
        correlation = f"r = {row.mean:.2f}" if row.runs else "r is undefined"
        axes.set(title=f"{row.name}\n{correlation}", xlabel="epoch", ylabel="entropy, rescaled")
        curves = own[["epoch"]].assign(name=own["measure"].map(ENTROPIES), mean=rescaled)
        lines(axes, curves, "epoch", "mean", looks)
    return figure


def _reliability(reliability: pd.DataFrame, looks: Looks) -> Figure:
    """Figure 23, beside how many samples each point rests on."""
    figure, all_axes = panels(2, "Reliability on held-out samples, with seeds pooled")
    totals = reliability.groupby("method")["samples"].transform("sum")
    rows = reliability.assign(share=100 * reliability["samples"] / totals)
    shown = ("accuracy", "accuracy", 1), ("share", "samples in the bin (%)", 100)
    for axes, (column, label, top) in zip(all_axes, shown, strict=True):
        lines(axes, rows, "confidence", column, looks)
        axes.set(xlabel="mean confidence in the bin", xlim=(-0.03, 1.03))
        axes.set(ylabel=label, ylim=(-0.03 * top, 1.03 * top))
    all_axes[0].plot([0, 1], [0, 1], c=GREY, lw=0.8, ls=":", label="calibrated")
    return figure
