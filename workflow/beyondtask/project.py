"""A checked configuration, the plans of its experiments, and the jobs behind each target."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

from beyondtask.bundle import preset
from beyondtask.claims.budget.claim_progress import ClaimProgress
from beyondtask.cluster.check import ClusterCheck
from beyondtask.data.plan import plan_dataset
from beyondtask.data.planned import Planned
from beyondtask.errors import InputError, NotSupplied, suggest
from beyondtask.planner.forecast import Forecast, Share, count_other_code, redo_warning
from beyondtask.planner.packs import Job, Planner, with_upstream
from beyondtask.planner.prices import Estimator
from beyondtask.planner.tasks import PlannedRun, Related, Task, with_inputs
from beyondtask.settings.base import Experiment, OnDataset
from beyondtask.settings.reading import invalid, read_configuration
from beyondtask.sharing import repeats
from beyondtask.store import cards
from beyondtask.store.fingerprints import PACKAGE
from beyondtask.store.hashing import file_digest
from beyondtask.store.records import JOBS, RESULTS
from beyondtask.studies.catalog import ITEMS, STUDIES, Configuration
from beyondtask.studies.experiments import Described, PlannedExperiment
from beyondtask.studies.study import Study
from beyondtask.summaries import Summaries
from beyondtask.training.own_code.check import check_own_code
from beyondtask.training.table_settings import for_a_table, table_problems

PARTS = ("tables", "figures")  # of every experiment, as targets
WHOLE = ("all", "report", *PARTS, "fetch", "cluster_check")  # the targets that need every dataset
ASSETS = PACKAGE / "report" / "assets"


class Project:
    def __init__(
        self,
        path: Path,
        overrides: Mapping[str, Any] | None = None,
        *,
        records_only: bool = False,
        on_cluster: bool = False,
    ) -> None:
        """With `records_only` nothing is trained, and no dataset needs to be at hand."""
        self.path, self.records_only, self._on_cluster = path, records_only, on_cluster
        self.configuration = read_configuration(path, Configuration, overrides or {})
        self.folder = RESULTS / self.configuration.name
        self.datasets: dict[str, Planned] = {}
        self._not_supplied: dict[str, str] = {}  # by dataset, how to get it
        self._unreadable: dict[str, str] = {}  # by dataset, what is wrong with it
        self.left_out: dict[str, set[str]] = {}  # by the reason, the targets that miss a part
        self.experiments: list[PlannedExperiment] = []
        with cards.trusted() if records_only else nullcontext():
            self._plan_datasets()
            if problems := list(self._plan_experiments()):
                raise invalid(path, [*self._unreadable.values(), *problems])
        self._summaries: dict[frozenset[Path], Summaries] = {}

    def for_cluster(self) -> "Project":
        """The same experiments, priced for a cluster. Call it before any job is planned."""
        other = copy(self)
        other._on_cluster = True
        return other

    @cached_property
    def planner(self) -> Planner:
        reuse, compute = self.configuration.reuse, self.configuration.compute
        estimator = Estimator(compute, on_cluster=self._on_cluster)
        has_own_code = any(run.task.own_code for one in self.experiments for run in one.plan.runs)
        if has_own_code and compute.precision == "auto" and not estimator.on_gpu:
            # Code that was written for a CPU expects float32, and its rivals must have the same.
            estimator.compute = compute.model_copy(update={"precision": "float32"})
        planner = Planner(
            estimator,
            any_code=reuse == "any-code",
            records_only=self.records_only,
        )
        for one in self.experiments if reuse == "same-code" else ():
            tasks = [run.task for run in one.plan.runs]
            if self.records_only or any(task.own_code for task in tasks):
                planner.lookup.keep_to_one_version(tasks)
        return planner

    @property
    def experiment_targets(self) -> list[str]:
        """With those that are left out."""
        return [f"{s}/{name}" for s in STUDIES for name in self.configuration.experiments(s)]

    def notes(self) -> list[str]:
        return [*(f"{about}: {note}" for about, note in self._notes_on_data()), *self.left_out]

    def _notes_on_data(self) -> list[tuple[str, str]]:
        """Each with the dataset or the experiment that it is about."""
        notes = [(name, note) for name, data in self.datasets.items() for note in data.notes]
        return notes + [(e.target, note) for e in self.experiments for note in e.plan.notes]

    def check_data(self, target: str = "all") -> None:
        """A dataset that cannot be read stops only the targets that need it."""
        needed = self._datasets_of(target)
        if problems := [problem for name, problem in self._unreadable.items() if name in needed]:
            raise invalid(self.path, problems)

    def experiments_of(self, target: str) -> list[PlannedExperiment]:
        if target not in (targets := [*WHOLE, *STUDIES, *ITEMS, *self.experiment_targets]):
            raise InputError(f"unknown target {target!r}: {suggest(target, targets)}")
        self.check_data(target)
        if target in ("fetch", "cluster_check"):
            return []
        target = "all" if target in WHOLE else target
        chosen = [
            e for e in self.experiments if target in ("all", e.study, e.target, *e.reproduces)
        ]
        if not chosen and (why := [why for why, of in self.left_out.items() if target in of]):
            raise InputError(f"{target} has nothing to run. {why[0]}")
        if not chosen and target in ITEMS:
            raise InputError(
                f"no experiment in {self.path} declares `reproduces: [{target}]`. "
                f"Add that to one under `{ITEMS[target]}:`."
            )
        if not chosen:
            sections = " or ".join(f"`{name}:`" for name in STUDIES if target in ("all", name))
            raise InputError(f"{self.path} has no experiment under {sections}.")
        return chosen

    def last_jobs(self, target: str, wanted: frozenset[Path]) -> list[Job]:
        """Those that end `target`, when only the runs with these folders are trained."""
        if target == "fetch":
            return self.planner.jobs_for(self._downloads())
        if target == "cluster_check":
            return self.cluster_check.checks
        self.planner.refuse_damage(self.runs(target))
        if wanted not in self._summaries:
            style = self.configuration.style.model_dump()
            self._summaries[wanted] = Summaries(self.planner, self.folder, style, wanted)
        if target in ("all", "report"):
            return [self._report(wanted)]
        summaries = self._summaries[wanted]
        shown = filter(summaries.has_something_to_show, self.experiments_of(target))
        return list(map(summaries.tables if target == "tables" else summaries.figures, shown))

    def jobs(self, target: str, wanted: frozenset[Path] | None = None) -> list[Job]:
        """All that is left to do for `target`."""
        last = self.last_jobs(target, self.folders([target]) if wanted is None else wanted)
        return [job for job in with_upstream(last) if not job.is_current]

    def check_own_code(self, targets: Iterable[str]) -> None:
        """Refuse a name or a signature that a job of these targets would fail on."""
        if not self.records_only:
            check_own_code(
                self.planner.missing(task for target in targets for task in self.runs(target))
            )

    def prioritise(self) -> None:
        """Before any job is made. It takes a second, which a dry run is spared."""
        if not (self.records_only or self._unreadable) and self.planner.missing(self.runs("all")):
            self.planner.ranks = self.progress.ranks()

    def start_round(self, folders: Iterable[str], *, charged: bool) -> frozenset[Path]:
        """Enter the jobs of these runs in budget.json."""
        wanted, spending = frozenset(map(Path, folders)), self.progress.spending
        if charged:
            jobs = self.jobs("report", wanted)
            paid = (job for job in jobs if self.planner.estimator.is_charged(job.spec.rule))
            spending.open_round(
                {str(j.spec.path.relative_to(JOBS).with_suffix("")): j.experiment for j in paid}
            )
            spending.write(self.folder)
        return wanted

    @cached_property
    def progress(self) -> ClaimProgress:
        self.check_data()  # or a claim could go to another experiment than its own
        return ClaimProgress(self.experiments, self.planner, self.folder)

    @cached_property
    def cluster_check(self) -> ClusterCheck:
        runs = (run.task for one in self.experiments for run in one.plan.runs)
        return ClusterCheck(self.planner, runs, self.folder / "cluster_check")

    def _report(self, wanted: frozenset[Path]) -> Job:
        configuration = self.configuration
        facts = [field.name for field in fields(Described)]
        settings = {
            "configuration": configuration.model_dump(
                mode="json", exclude={"compute", "reuse"}, exclude_unset=True
            ),
            "experiments": [{key: getattr(one, key) for key in facts} for one in self.experiments],
            "notes": sorted(self.left_out),
            "repeats": repeats.of_runs(self._stored_folders()),
            "notes_on_data": sorted(self._notes_on_data()),
            "claims": [[name, study.claims_module] for name, study in STUDIES.items()],
            "assets": [file_digest(path) for path in (preset("thesis"), *sorted(ASSETS.iterdir()))],
            "budget": self.progress.for_ledger(() if self.records_only else wanted),
        }
        modules = ["beyondtask.report.job", *(study.claims_module for study in STUDIES.values())]
        return self._summaries[wanted].report(self.experiments, modules, settings)

    def _stored_folders(self) -> set[Path]:
        tasks = (run.task for one in self.experiments for run in one.plan.runs)
        return {stored.folder for stored in map(self.planner.stored, tasks) if stored}

    def runs(self, target: str) -> list[Task]:
        return [run.task for runs in self.runs_by_experiment(target).values() for run in runs]

    def runs_by_experiment(self, target: str) -> dict[str, Sequence[PlannedRun]]:
        """A table or a figure of the thesis needs only the runs that it shows."""
        return {
            one.target: list(STUDIES[one.study].shown_in(target, one.plan.runs))
            if target in one.reproduces
            else one.plan.runs
            for one in self._with_joined(target)
        }

    def folders(self, targets: Iterable[str]) -> frozenset[Path]:
        return frozenset(task.folder for target in targets for task in self.runs(target))

    def _with_joined(self, target: str) -> list[PlannedExperiment]:
        chosen = self.experiments_of(target)
        return [e for e in self.experiments if e in chosen or any(e is c.joined for c in chosen)]

    def forecast(self, targets: Sequence[str]) -> str:
        return self.costs(targets).as_text()

    def costs(self, targets: Sequence[str], wanted: frozenset[Path] | None = None) -> Forecast:
        """A row for each experiment. A run or a job that several need counts in the first."""
        wanted = self.folders(targets) if wanted is None else wanted
        shares: dict[str, Share] = defaultdict(Share)
        for target in targets:
            for name, runs in self.runs_by_experiment(target).items():
                own = (run.task for run in runs)
                shares[name].runs += (
                    t for t in own if t.folder in wanted or self.planner.stored(t)
                )
            for job in self.jobs(target, wanted):
                shares[job.experiment or {"all": "report"}.get(target, target)].jobs.append(job)
        return Forecast(self.planner, shares)

    def announcement(self, target: str) -> str:
        """What a user should know before the jobs of `target` start, if anything."""
        if target == "cluster_check":
            return self.cluster_check.announcement
        runs = list({task.folder: task for task in self.runs(target)}.values())
        reused = count_other_code(self.planner, runs)
        lines = [redo_warning(self.planner, runs)]
        if self.records_only or reused:
            present = sum(bool(self.planner.stored(task)) for task in runs)
            lines.append(
                f"{present:,} of {len(runs):,} planned runs are present; "
                f"{reused:,} of them came from other code."
            )
        return "\n".join(filter(None, lines))

    def _downloads(self) -> list[Task]:
        return [task for task in with_inputs(self.runs("all")) if task.stage == "download"]

    def _datasets_of(self, target: str) -> set[str]:
        return {
            dataset
            for study in STUDIES
            for name, settings in self.configuration.experiments(study).items()
            if target in (*WHOLE, study, f"{study}/{name}", *settings.reproduces)
            for dataset in _dataset_names(settings).values()
        }

    def _plan_datasets(self) -> None:
        used = self._datasets_of("all")
        for name, settings in self.configuration.datasets.items():
            if name in used:
                try:
                    self.datasets[name] = plan_dataset(settings)
                except NotSupplied as error:
                    self._not_supplied[name] = str(error)
                except InputError as error:
                    self._unreadable[name] = f"datasets.{name}: {error}"

    def _plan_experiments(self) -> Iterator[str]:
        for study in STUDIES:
            for name, settings in sorted(self.configuration.experiments(study).items()):
                problems = []
                if self.configuration.kinds_of(study, name)[1] == "table":
                    problems, settings = list(table_problems(settings)), for_a_table(settings)
                problems += self._problems(STUDIES[study], settings)
                yield from (f"{study}.{name}.{problem}" for problem in problems)
                try:
                    if not problems:
                        self._plan_experiment(study, name, settings)
                except InputError as error:
                    yield f"{study}.{name}: {error}"

    def _plan_experiment(self, study: str, name: str, settings: Experiment) -> None:
        """Unless something that it needs is absent, which is then reported by itself."""
        names = _dataset_names(settings)
        if remedy := next(filter(None, map(self._not_supplied.get, names.values())), None):
            why = f"{study}.{name} is not run: {remedy}"
            self.left_out[why] = {"all", study, f"{study}/{name}", *settings.reproduces}
        joined = next((e for e in self.experiments if (e.study, e.name) == settings.joined), None)
        if self.datasets.keys() >= set(names.values()) and (joined or not settings.joined):
            datasets = {key: self.datasets[dataset] for key, dataset in names.items()}
            own = datasets.pop("dataset", None)
            related = Related(datasets, joined.plan if joined else None)
            plan = STUDIES[study].plan(settings, own, related)
            self.experiments.append(
                PlannedExperiment(
                    *(study, name, *self.configuration.kinds_of(study, name)),
                    *(sorted(settings.reproduces), STUDIES[study].kind_of(settings), plan, joined),
                    data=names.get("dataset", ""),
                    protocol=getattr(settings, "protocol", "corrected"),
                    is_tuned=any(run.task.is_trial for run in plan.runs),
                    is_shrunk=getattr(own, "is_shrunk", False),
                    is_renumbered=getattr(own, "brings_split", False)
                    and not getattr(settings, "split", None),
                )
            )

    def _problems(self, study: Study, settings: Experiment) -> Iterator[str]:
        for item in settings.reproduces:
            if item not in study.reproducible:
                yield f"reproduces: unknown item {item!r}: {suggest(item, study.reproducible)}"
        if not isinstance(settings, OnDataset):
            yield from study.kind_of(settings).problems(settings, None)
            return
        if settings.joined:
            other_study, other = settings.joined
            if other not in (section := self.configuration.experiments(other_study)):
                yield f"{other_study}: unknown experiment {other!r}: {suggest(other, section)}"
            elif _dataset_names(section[other]).get("dataset") != settings.dataset:
                yield f"{other_study}: {other!r} is not on the dataset {settings.dataset!r}"
        known = self.configuration.datasets
        for key, name in _dataset_names(settings).items():
            if name not in known:
                yield f"{key}: unknown dataset {name!r}: {suggest(name, known)}"
            elif (holds := known[name].holds) not in settings.takes:
                takes = " or ".join(settings.takes)
                yield f"{key}: {name!r} holds {holds}, and this experiment needs {takes}"
            elif key == "dataset" and name in self.datasets:
                yield from study.kind_of(settings).problems(settings, self.datasets[name])


def _dataset_names(settings: Experiment) -> dict[str, str]:
    own = {"dataset": settings.dataset} if isinstance(settings, OnDataset) else {}
    return own | settings.other_datasets
