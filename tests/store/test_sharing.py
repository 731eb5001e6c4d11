"""Runs add up: export, import, and seeds that are divided between folders."""

import contextlib
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from safetensors.numpy import load

from beyondtask.cli import main
from beyondtask.errors import InputError
from beyondtask.project import Project
from beyondtask.sharing import archive
from beyondtask.sharing.importing import import_archives
from beyondtask.store.hashing import digest
from beyondtask.store.records import Stored
from tests.released.record import every_job
from tests.studies.test_own_methods import two_features
from tests.support import ONCE, project, republish, run_jobs

SWEPT = {"criterion": "local_mixup", "alpha": [0.1, 1]}
ONE = {"kind": "classification", "dataset": "data", "width": 1, "recipe": {"epochs": 1}}


def planned(seeds=1, dataset=None, records_only=False, **more):
    experiment = ONE | {"seeds": seeds, "methods": {"plain": "none"}} | more
    return project(dataset, {"subsets": None, "mixup": {"a": experiment}}, records_only)


def train(found):
    run_jobs(found.planner.jobs_for(found.runs("all")))
    return [Stored.open(task.folder) for task in found.runs("all")]


@contextlib.contextmanager
def lab(name):
    Path(name).mkdir()
    with contextlib.chdir(name):
        yield


def exported(name="theirs", change=lambda _: None, **settings):
    with lab(name):
        for run in train(planned(**settings)):
            change(run.record)
            republish(run)
        main(["export", f"../{name}.zip", "--set", "reuse=any-code"])
    return Path(f"{name}.zip")


def members(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def stored():
    return {path: path.read_bytes() for path in Path("results").rglob("*") if path.is_file()}


@pytest.mark.slow
def test_two_folders_with_different_seeds_give_the_tables_of_one_with_them_all(capsys):
    def configured(seeds, records_only=False):
        spirals = {"kind": "spirals", "noise": "released", "epsilons": 1, "epochs": 1, "stack": 2}
        tuned = ONE | {"choose": "values", "methods": {"plain": "none", "local": SWEPT}}
        section = {"a": tuned | {"seeds": seeds}, "b": spirals | {"seeds": seeds}}
        return project(None, {"subsets": None, "mixup": section}, records_only)

    for name, seeds in {"all": 6, "north": [0, 1, 2, 3], "south": "4-5"}.items():
        with lab(name):
            run_jobs(configured(seeds).jobs("tables"))
            main(["export", f"../{name}.zip"])
    main(["import", "north.zip", "south.zip"])
    assert (
        "6 repeat a run that is here, which is kept and counts once. 0 of"
        in capsys.readouterr().out
    )
    run_jobs(configured(6, records_only=True).jobs("all"), report=True)
    tables = sorted(Path("results/tiny/tables").rglob("*.csv"))
    assert len(tables) > 10
    for path in tables:
        if path.name != "runs.csv":
            assert path.read_text() == Path("all", path).read_text(), path
    runs = pd.read_csv("results/tiny/tables/mixup/a/runs.csv").query("method == 'plain'")
    assert list(runs["origin"]) == ["north"] * 4 + ["south"] * 2
    page = Path("results/tiny/report.html").read_text()
    assert "imported from “south”" in page
    assert "6 of 6 agree" in page


@pytest.mark.slow
def test_every_study_takes_seeds_that_start_later_and_draws_its_imported_runs(drawn):
    values = Project(every_job()).configuration
    later = {
        f"{study}.{name}.seeds": "1-1"
        for study in ("mixup", "fierce", "translations", "fewshot", "robustness")
        for name, one in values.experiments(study).items()
        if "seeds" in one.model_fields_set and name not in ("line", "spirals", "grid", "scene")
    }
    compared = [f"mixup.{name}" for name in ("resnet", "lenet", "densenet")] + ["fierce.groups"]
    later |= {f"{name}.{key}": str(value) for name in compared for key, value in ONCE.items()}
    later |= {f"{name}.splits": "1" for name in ("subsets.photos", "subsets.rows", "fierce.angles")}
    later |= {"subsets.rows.seeds": "1-1", "mixup.spirals.seeds": "2-3", "mixup.spirals.stack": "2"}
    train(Project(every_job(), later))
    main(["export", "every.zip", *(f"--set={key}={value}" for key, value in later.items())])
    found = members("every.zip")
    assert not [
        name
        for name in found
        if "weights" in name.rpartition("/")[2] or "maps" in name.rpartition("/")[2]
    ]
    kept = {key for name in found if name.endswith("safetensors") for key in load(found[name])}
    assert {"edges", "order"} <= kept
    assert kept.isdisjoint({"image", "pictures", "reference", "points"})
    assert not any(bytes(Path.cwd()) in content for content in found.values())
    configuration = Path("config.yaml").read_text()
    with lab("bare"):
        Path("config.yaml").write_text(configuration)
        main(["import", "../every.zip"])
        run_jobs(Project(Path("config.yaml"), later, records_only=True).jobs("figures"), skip=())
        runs = pd.concat(map(pd.read_csv, Path("results/every/tables").rglob("runs.csv")))
    assert set(runs["status"]) == {"done"}
    assert set(runs["origin"]) == {"every"}


def test_the_rows_of_a_table_stay_behind_and_an_archive_is_never_overwritten():
    [run] = train(planned(dataset=two_features(), **ONCE))
    assert "plane.safetensors" in run.record["files"]
    main(["export", "ours.zip"])
    assert not any("plane" in name for name in members("ours.zip"))
    with pytest.raises(SystemExit, match=r"ours\.zip exists"):
        main(["export", "ours.zip"])


def test_a_run_that_is_here_is_kept_and_one_that_disagrees_is_shown(capsys):
    def worse(record):
        record["result"]["error"] /= 2

    theirs, ours = exported(change=worse), train(planned())
    before = stored()
    main(["import", str(theirs)])
    assert f"error is {ours[0].result['error']:.4g} here" in capsys.readouterr().out
    assert before.items() <= stored().items()
    assert not planned().planner.missing(planned().runs("all"))
    assert planned().jobs("all")[0].spec.tasks[0].settings["repeats"][0]["differences"]


def test_an_archive_that_comes_twice_changes_nothing(capsys):
    main(["import", str(theirs := exported())])
    before = stored()
    main(["import", str(theirs)])
    assert "Imported 0 run(s); 1 were already here." in capsys.readouterr().out
    assert stored() == before


def test_a_run_of_edited_code_is_named_and_never_passes_for_ours(capsys):
    def edited(record):
        record["edits"] = {"beyondtask.training.step": "0123456789abcdef"}

    main(["import", str(exported(change=edited))])
    assert "other code than ours, in beyondtask.training.step" in capsys.readouterr().out
    assert planned().planner.missing(planned().runs("all"))


def in_file(ending, change):
    def changed(found):
        name = max(name for name in found if name.endswith(ending))
        return found | {name: change(found[name])}

    return changed


def in_record(change):
    def rewritten(content):
        record = json.loads(content)
        del record["checksum"], record["format"]
        change(record)
        return json.dumps(record | {"checksum": digest(record), "format": 1}).encode()

    return in_file("record.json", rewritten)


FAULTS = {
    "is no part of an archive": lambda found: found | {"runs/../../outside.txt": b""},
    "is no part of an archive of runs": lambda found: found | {"/absolute.json": b""},
    "epochs.csv is truncated or corrupt": in_file("epochs.csv", lambda text: text[:-2] + b"x\n"),
    "record.json is truncated": in_file(
        "record.json", lambda text: text.replace(b"false", b"true")
    ),
    "is not the folder of its settings": in_record(lambda r: r["settings"].update(seed=7)),
    "has no whole record": in_record(lambda r: r["provenance"].pop("seconds")),
    "does not have the files that its record lists": in_record(
        lambda r: r["files"].update({"../../../../config.yaml": r["files"]["epochs.csv"]})
    ),
    "does not have the files that it was written with": lambda found: dict([*found.items()][:-2]),
    "it has format 2": in_file(
        "archive.json", lambda text: text.replace(b'"format": 1', b'"format": 2')
    ),
}


def test_a_damaged_or_oversized_archive_is_refused_whole(monkeypatch):
    good = exported(seeds=2)
    for message, spoil in FAULTS.items():
        with zipfile.ZipFile("bad.zip", "w") as file:
            for name, content in spoil(members(good)).items():
                file.writestr(name, content)
        with pytest.raises(InputError, match=f"nothing was imported from bad.zip: .*{message}"):
            import_archives([good, Path("bad.zip")])
    Path("cut.zip").write_bytes(good.read_bytes()[:-100])
    monkeypatch.setattr(archive, "MOST_BYTES", 1000)
    for name, message in {"cut.zip": "damaged", "absent.zip": "No such", good: "limit"}.items():
        with pytest.raises(InputError, match=message):
            import_archives([Path(name)])
    assert stored() == {}


@pytest.mark.parametrize(
    ("seeds", "expected"),
    [(3, [0, 1, 2]), ([3], [3]), ("5-7", [5, 6, 7]), ("5 to 6", [5, 6]), ([9, "0..1"], [0, 1, 9])],
)
def test_seeds_are_a_number_a_list_or_a_range(seeds, expected):
    assert [task.settings["seed"] for task in planned(seeds).runs("all")] == expected


@pytest.mark.parametrize(
    ("seeds", "message"),
    [(0, "from 1 to"), ("7-5", "seeds rise"), (["1-3", 2], "2 is listed twice"), (2.5, "a range")],
)
def test_other_seeds_are_refused(seeds, message):
    with pytest.raises(InputError, match=message):
        planned(seeds)


def test_only_runs_that_were_made_here_price_the_others():
    import_archives([exported()])
    assert "finished runs" not in planned(3).forecast(["all"])
    train(planned(2))
    assert "finished runs" in planned(3).forecast(["all"])


def test_an_experiment_with_no_run_costs_no_job():
    assert [job.spec.rule for job in planned(records_only=True).jobs("all")] == ["ledger"]


@pytest.mark.slow
def test_it_is_named_in_the_report_and_keeps_no_table_or_figure_of_other_settings():
    def report_on(**settings):
        run_jobs(planned(reproduces=["table2"], **settings).jobs("all"), report=True)
        return [path.name for path in Path("results/tiny").glob("*/mixup/*")]

    assert report_on() == ["a", "a"]
    assert report_on(width=2, records_only=True) == []
    assert "`mixup/a` has no run yet." in set(pd.read_csv("results/tiny/claims.csv")["note"])
    assert "no run yet: <b>mixup.a</b>." in Path("results/tiny/report.html").read_text("utf-8")
    assert planned(reproduces=["table2"], width=2, records_only=True).jobs("all") == []
    run_jobs(planned().jobs("mixup"))
    assert report_on(width=2, records_only=True) == []
    assert report_on(records_only=True) == ["a", "a"]


@pytest.mark.slow
def test_its_claims_are_listed_before_its_first_run_even_without_reproduces():
    run_jobs(planned(records_only=True).jobs("all"), report=True)
    assert "<code>mixup/a</code> has no run yet" in Path("results/tiny/report.html").read_text(
        "utf-8"
    )


@pytest.mark.slow
def test_a_stale_table_that_cannot_be_removed_is_an_error():
    Path("results/tiny/tables/mixup").mkdir(parents=True)
    Path("results/tiny/tables/mixup/a").touch()
    with pytest.raises(NotADirectoryError, match="tables/mixup/a"):
        run_jobs(planned(records_only=True).jobs("all"), report=True)
