"""Every table of an experiment, from its run records alone."""

import pandas as pd

from beyondtask.analysis.comparison import answers
from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import Run, count_runs, runs_table
from beyondtask.pipeline.work import Work
from beyondtask.studies.subsets.analysis import (
    choice_tables,
    order_tables,
    ranking_tables,
    screening_tables,
)
from beyondtask.studies.subsets.analysis.explorer import write_explorer
from beyondtask.studies.subsets.analysis.results import Results
from beyondtask.studies.subsets.analysis.training_tables import training_tables

CELL = {"backbone": "backbone", "size": "n"}
FITS = {"pearson": "Pearson r", "slope": "slope", "intercept": "intercept", "points": "points"}
RANKING = {
    "separability": "pairs separated",
    "chance_best": "chance of being best",
    "worst_rank": "worst rank",
}
LEADS = {"picked": "picked", "random": "random", "lead": "lead", "pearson": "r over random ones"}
LATER_LABELS = ("split", "training", "score", "ranked_by", "rank")
SEARCH = {"separability": "pairs separated", "best_screened": "best that was screened"}


def tables(runs: list[Run], work: Work) -> Tables:
    results = Results(runs, work.task.settings)
    screening = screening_tables.screening(results, results.epsilon)
    search = screening_tables.search(results, screening)
    rows = CELL | {"classes found": search["classes"].str.replace("|", ", ")}
    ranking = ranking_tables.ranking(results)
    top, sentences = ranking_tables.best(ranking), ranking_tables.ranking_answers(ranking)
    named = CELL | {"classes": top["classes"].str.replace("|", ", ")}
    found: Tables = {
        "best": Paper(top, named, RANKING),
        "ranking": ranking,
        "runs": _runs(results),
        "screening": screening,
        "epsilon_sweep": screening_tables.epsilon_sweep(results),
        "search": Paper(search, rows, SEARCH),
        "heads": screening_tables.heads(results),
        "order": order_tables.order(results, screening),
        "fundamental": order_tables.fundamental(results),
    }
    ranked = [screening.assign(method="screen")]
    if results.drawn:
        trained = training_tables(results)
        found |= trained | _of_the_thesis(trained["correlation_sweep"], results.epsilon)
        ranked.append(_ranked_after_training(trained["separability"]))
    found["extremes"] = screening_tables.extremes(pd.concat(ranked))
    choices, more = _choices(results, compares=work.task.settings["compares"])
    found |= choices | {"answers": answers([*sentences, *more], count_runs(runs))}
    write_explorer(work.out, results, screening)
    return found


def _choices(results: Results, *, compares: bool) -> tuple[Tables, list[str]]:
    scored = choice_tables.scores(results) if results.made_by("score") else pd.DataFrame()
    found: Tables = {"scores": scored} if len(scored) else {}
    if not compares:
        return found, []
    trained = choice_tables.left_out(results)
    leads = choice_tables.leads(trained, scored)
    rows = {"training": "method", **CELL, "measure": leads["measure"].map(choice_tables.MEASURES)}
    rows |= {"picked by": choice_tables.lead_names(leads)}
    found |= {"left_out": trained, "leads": Paper(leads, rows, LEADS)}
    return found, list(choice_tables.lead_answers(leads))


def _runs(results: Results) -> pd.DataFrame:
    more = [key for key in LATER_LABELS if any(key in run.labels for run in results.runs)]
    table = runs_table(results.runs, ["method", "backbone", "n", "seed", *more])
    table.insert(2, "classes", list(map(results.trained_on, results.runs)))
    return table


def _of_the_thesis(sweep: pd.DataFrame, epsilon: float) -> Tables:
    chosen = sweep[sweep["epsilon"] == epsilon]
    finetuned, whole = chosen["method"] == "finetune", chosen["metric"] == "separability"
    thesis = {
        "table9": chosen[finetuned & whole],
        "table10": chosen[finetuned & ~whole],
        "table11": chosen[~finetuned],
    }
    points = chosen["metric"].str.removesuffix("separability").str.rstrip("_").replace("", "subset")
    rows = CELL | {"of each": points}
    return {name: Paper(table, rows, FITS) for name, table in thesis.items() if not table.empty}


def _ranked_after_training(separability: pd.DataFrame) -> pd.DataFrame:
    """Without the copy of each from-scratch run that every backbone has."""
    backbone = separability["backbone"].where(separability["method"] == "finetune", "")
    table = separability.assign(backbone=backbone, separability=separability["after"])
    return table.drop_duplicates(["method", "backbone", "classes"])
