"""What a number of hours buys, and which of that the next round takes."""

from bisect import bisect_right
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from beyondtask.claims.budget.claim_progress import ClaimProgress
from beyondtask.claims.budget.claim_runs import MatchedClaim
from beyondtask.claims.budget.order import LIKELY, Market, Open, Purchase, line
from beyondtask.planner.prices import START_SECONDS
from beyondtask.planner.tasks import Task

# A round must fit even if its runs take this many times their estimates.
IF_GUESSED, IF_MEASURED = 4, 1.1


class Allotment:
    def __init__(
        self, progress: ClaimProgress, matched_claims: Sequence[MatchedClaim], seconds: float
    ) -> None:
        self._progress, self._planner, self.seconds = progress, progress.planner, seconds
        self.claims = list(progress.open_claims(matched_claims))
        self._market = Market(self.claims, self._planner)
        self._all = list(self._market.purchases(seconds))
        self.purchases = self._within(self._all, seconds, lambda _: 1)

    @property
    def tasks(self) -> list[Task]:
        return [task for purchase in self.purchases for task in purchase.tasks]

    @property
    def wants_more(self) -> bool:
        return len(self.purchases) < len(self._all) or self._market.has_offers

    @property
    def ranks(self) -> dict[Path, int]:
        return {task.folder: place for place, task in enumerate(self.tasks, start=1)}

    @cached_property
    def chances(self) -> dict[Open, float]:
        reached = {arm: n for purchase in self.purchases for arm, n in purchase.reached.items()}
        return {claim: self._market.chance(claim, reached) for claim in self.claims}

    def further_prices(self) -> dict[Open, float]:
        """For each claim that it is not likely to settle: the seconds more to its next look."""
        market = Market(self.claims, self._planner)
        market.count_as_bought(self.tasks)
        unlikely = (claim for claim, chance in self.chances.items() if chance < LIKELY)
        return {claim: market.price(claim.matched, claim.next_look) for claim in unlikely}

    def curve(self) -> Iterator[tuple[float, float]]:
        """Seconds, and the claims that they should settle, wherever that rises."""
        reached: dict[Path, int] = {}
        seconds, chances, readers = 0.0, dict.fromkeys(self.claims, 0.0), self._readers()
        for purchase in self.purchases:
            seconds += sum(map(self._planner.estimator.price, purchase.tasks))
            reached |= purchase.reached
            touched = {claim for arm in purchase.reached for claim in readers[arm]}
            now = {claim: self._market.chance(claim, reached) for claim in touched}
            if any(chances[claim] != chance for claim, chance in now.items()):
                chances |= now
                yield seconds, sum(chances.values())

    def next_round(self) -> list[Task]:
        """It carries no claim past its next look, and trains no subset before the screening."""
        readers, waiting = self._readers(), set[Path]()
        ready: list[Purchase] = []
        reached: dict[Path, int] = {}
        for purchase in self.purchases:
            then = ChainMap(dict(purchase.reached), reached)
            touched = (claim for arm in purchase.reached for claim in readers[arm])
            early = any(self._market.units(claim, then) > claim.next_look for claim in touched)
            if unscreened := self._planner.missing(purchase.matched.shared):
                early = True
                ready.append(Purchase(unscreened, purchase.matched, {}))
            if early or not waiting.isdisjoint(purchase.reached):
                waiting.update(purchase.reached)
            else:
                ready.append(purchase)
                reached |= purchase.reached

        def caution(task: Task) -> float:
            return IF_MEASURED if self._planner.estimator.estimate(task).is_measured else IF_GUESSED

        # One purchase that fits by its estimate is always taken: that is how prices are learnt.
        ready = [purchase for purchase in ready if purchase.tasks]
        chosen = self._within(ready, self.seconds, caution) or ready[:1]
        return self._planner.missing(task for purchase in chosen for task in purchase.tasks)

    def _readers(self) -> dict[Path, list[Open]]:
        readers = defaultdict(list)
        for claim in self.claims:
            for arm in claim.matched.arms:
                readers[line(arm)].append(claim)
        return readers

    def _within(
        self, purchases: list[Purchase], seconds: float, factor: Callable[[Task], float]
    ) -> list[Purchase]:
        """The longest start whose jobs, as they would be packed, take no more than that."""
        estimator, folder = self._planner.estimator, self._progress.folder
        tabled = [(folder / "tables" / one.target).exists() for one in self._progress.experiments]

        def cost(count: int) -> float:
            tasks, seen = defaultdict(list), set()
            for purchase in purchases[:count]:
                for task in purchase.tasks:
                    if task.folder not in seen and estimator.is_charged(estimator.rule(task)):
                        seen.add(task.folder)
                        tasks[purchase.matched.arms[0].experiment].append(task)
            jobs = sum(map(self._planner.count_jobs, tasks.values()))
            if estimator.is_charged("tables"):  # with the figures, and the report
                jobs += 1 + 2 * min(len(tabled), len(tasks) + tabled.count(False))
            working = (
                factor(t) * estimator.estimate(t).seconds for own in tasks.values() for t in own
            )
            return START_SECONDS * jobs + sum(working)

        return purchases[: bisect_right(range(1, len(purchases) + 1), seconds, key=cost)]
