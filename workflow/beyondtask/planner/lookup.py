"""Find the stored result, or the checkpoint, that stands for a task; or say why none does."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from beyondtask.errors import some_of
from beyondtask.planner.tasks import Task
from beyondtask.store.accepted import Accepted
from beyondtask.store.hashing import digest, fingerprint
from beyondtask.store.older import fingerprint_of_0_1
from beyondtask.store.records import WEIGHTS, Damaged, Stored, checkpoint_of, siblings
from beyondtask.store.shipped import files_of, versions_of


class Lookup:
    def __init__(self, *, any_code: bool, without_weights: bool = False) -> None:
        """`without_weights` takes a run that kept none for one that should have."""
        self.any_code, self._without_weights, self.accepted = any_code, without_weights, Accepted()
        self._siblings = cache(siblings)
        self.damage: dict[Path, str] = {}  # by the folder of the task that it stands for
        self._found: dict[Path, Stored | None] = {}
        self._settled: set[Path] = set()  # by an experiment, which another must not overrule

    def stored(self, task: Task) -> Stored | None:
        if task.folder not in self._found:
            try:
                own = Stored.find(task.folder)
                if not own or self.accepted.changed_files(files_of(own.record)):
                    own = next(iter(self._candidates(task)), None)
                self._found[task.folder] = own
            except Damaged as error:
                self._found[task.folder], self.damage[task.folder] = None, str(error)
        return self._found[task.folder]

    def folder(self, task: Task) -> Path:
        """Where its result is or will be. What a run reads is known only afterwards, so its usual
        folder may hold one that read other versions of the user's files.
        """
        if stored := self.stored(task):
            return stored.folder
        folder, others = task.folder, self._siblings(task.folder.parent) if task.own_code else ()
        taken = {other.folder: files_of(other.record) for other in others}
        while folder in taken:
            folder = folder.with_name(digest([folder.name, taken[folder]]))
        return folder

    def keep_to_one_version(self, tasks: Sequence[Task]) -> None:
        """So that no table mixes two: today's where runs have it, and otherwise the newest.

        A task that has no result of that version is then missing.
        """
        found = [stored for stored in map(self.stored, tasks) if stored]
        if not any(one.record["edits"] or files_of(one.record) for one in found):
            return
        chosen: dict[str, str] = {}
        candidates = sorted(
            ((task, stored) for task in tasks for stored in self._choices(task)),
            key=lambda pair: (not self._edited(*pair), pair[1].record["provenance"]["finished"]),
        )
        kept: dict[Path, Stored | None] = {}
        for task, stored in reversed(candidates):
            own = versions_of(stored.record)
            if task.folder not in kept and not self.accepted.differing(own | chosen, chosen | own):
                kept[task.folder], chosen = stored, own | chosen
        self._settled |= {task.folder for task in tasks}
        self._found |= {task.folder: kept.get(task.folder) for task in tasks}

    def refuse_damage(self) -> None:
        """Name at once all that was looked for and found damaged. None is replaced unasked."""
        if self.damage:
            raise Damaged("\n".join(dict.fromkeys(self.damage.values())))

    def is_other_code(self, task: Task) -> bool:
        """Whether its result counts only because any code does."""
        stored = self.stored(task)
        return bool(stored and self._edited(task, stored))

    def why_ruled_out(self, task: Task) -> list[str]:
        """If what is stored for it does not count: for corrections, else edits, else weights."""
        if not (nearest := self._nearest(task)):
            return []
        if corrected := _uncorrected(task, nearest):
            return corrected
        if edited := self._edited(task, nearest):
            return [f"{some_of(edited, 5)} changed"]
        return ["they did not keep their weights"] if _lacks_weights(task, nearest) else []

    def unfinished(self, task: Task) -> Path | None:
        """The folder of an equivalent run that left a checkpoint, under another name."""
        if not task.folder.parent.is_dir():
            return None
        for edits in self.accepted.equivalents(task.edits, task.code):
            names = [fingerprint(edits, task.marks)]
            names += [] if task.marks else [fingerprint_of_0_1(task.modules, edits)]
            for folder in map(task.folder.with_name, names):
                if folder != task.folder and checkpoint_of(folder).exists():
                    return folder
        return None

    def _choices(self, task: Task) -> list[Stored]:
        if not (found := self.stored(task)):
            return []
        is_final = task.folder in self._settled or not self._edited(task, found)
        return [found] if is_final else self._candidates(task)

    def _candidates(self, task: Task) -> list[Stored]:
        """The results with its settings that may stand for it, the newest first."""
        sound = [s for s in self._siblings(task.folder.parent)[::-1] if not _uncorrected(task, s)]
        whole = [stored for stored in sound if not _lacks_weights(task, stored)]
        sound = whole or (sound if self._without_weights else [])
        same = [stored for stored in sound if not self._edited(task, stored)]
        return same or (sound if self.any_code and task.stage == "train" else [])

    def _nearest(self, task: Task) -> Stored | None:
        """Among the results with its settings, if none of them counts."""
        absent = not self.stored(task) and task.folder not in self.damage
        found = self._siblings(task.folder.parent) if absent else []
        if absent and not found and task.corrections:
            found = siblings(task.former_parent, skip_damaged=True)
        return min(
            found[::-1],
            key=lambda stored: (len(_uncorrected(task, stored)), len(self._edited(task, stored))),
            default=None,
        )

    def _edited(self, task: Task, stored: Stored) -> list[str]:
        modules = self.accepted.differing(task.edits, stored.record["edits"])
        return modules + self.accepted.changed_files(files_of(stored.record))


def _lacks_weights(task: Task, stored: Stored) -> bool:
    return task.keeps_weights and not (
        WEIGHTS in stored.record["files"] or stored.result["diverged"]
    )


def _uncorrected(task: Task, stored: Stored) -> list[str]:
    return [
        f"release {correction.release} corrects them: {correction.reason}"
        for key, correction in task.corrections.items()
        if key not in stored.record["corrections"]
    ]
