"""Every figure of an experiment, from its tables alone."""

from beyondtask.drawing.marks import Figures, Frames
from beyondtask.store.records import Stored
from beyondtask.studies.subsets.drawing import choice_figures, screening_figures, training_figures
from beyondtask.studies.subsets.drawing.hasse_figure import hasse_diagram


def figures(tables: Frames, _: Stored) -> Figures:
    for (backbone, size), best in tables["best"].groupby(["backbone", "n"], sort=False):
        if len(best) > 1:
            yield f"ranking_{backbone}_{size}", choice_figures.ranking(best)
    if "leads" in tables:
        for cell, rows in tables["leads"].groupby(["method", "backbone", "n"], sort=False):
            yield "_".join(map(str, ["leads", *filter(None, cell)])), choice_figures.leads(rows)
    yield "screening", screening_figures.by_size(tables["screening"])
    yield "epsilon_sweep", screening_figures.by_epsilon(tables["epsilon_sweep"])
    for backbone, order in tables["order"].query("scope == 'hasse'").groupby("backbone"):
        yield f"hasse_{backbone}", hasse_diagram(order)
    if (sweep := tables.get("correlation_sweep")) is None:
        return
    yield "correlation_sweep", training_figures.correlation_by_epsilon(sweep)
    for (method, backbone, metric), fits in sweep.groupby(["method", "backbone", "metric"]):
        points = tables[metric]
        points = points[(points["method"] == method) & (points["backbone"] == backbone)]
        fits = fits[fits["epsilon"] == points["epsilon"].iloc[0]]
        yield f"{method}_{metric}_{backbone}", training_figures.before_against_after(points, fits)
