"""Seeing changes through review and the gate, for a role that holds `delegate` and `merge`."""

from collections.abc import Iterator
from dataclasses import dataclass

from .brief import Failed, Failure, Irrelevant, Json
from .host import Refusal
from .team import Order, Report, delegate, merge

MAX_REVIEWS = 50


@dataclass
class Settled:
    """How one change's way ended. It landed if there is no `failure`."""

    task: str
    draft: str
    output: Json = None
    failure: Failure | None = None
    revisions: int = 0
    reviews: int = 0


class Shepherd:
    """Orders a review of each delivered change, lands what is approved, and sends back what is refused."""

    def __init__(self, review_job: str = "review", max_revisions: int = 3) -> None:
        self._review_job = review_job
        self._max_revisions = max_revisions
        self._awaited: dict[str, Settled] = {}

    def follow(self, task: str) -> None:
        self._awaited[task] = Settled(task, task)

    def __iter__(self) -> Iterator[Settled]:
        """Each change, as it is settled."""
        while self._awaited:
            news = delegate.wait()
            if news == "idle":
                task, change = self._awaited.popitem()
                change.failure = Irrelevant("what it comes after did not land")
                delegate.cancel(task, str(change.failure))
                yield change
            elif isinstance(news, Report) and news.task in self._awaited:
                change = self._awaited.pop(news.task)
                try:
                    if following := self._advance(change, news):
                        self._awaited[following] = change
                        continue
                except (Failure, Refusal) as error:
                    change.failure = error if isinstance(error, Failure) else Failed(str(error))
                yield change

    def _advance(self, change: Settled, report: Report) -> str | None:
        """The task to wait for next; `None` once the change has landed."""
        delivery = report.delivery()
        if report.task == change.draft:
            change.output = delivery.output
            return self._review(change)
        if delivery.review is None:
            raise Failed(f"the review of {change.draft} gave no verdict")
        if delivery.review["verdict"] != "approved":
            return self._send_back(change, f"the change was rejected: {delivery.review['failing_check']}")
        landing = merge.land(change.draft)
        if "commit" in landing:
            return None
        if landing["check"] == "touch-points" and change.reviews < MAX_REVIEWS:
            return self._review(change)
        return self._send_back(change, f"the gate refused the change: {landing['reason']}")

    def _review(self, change: Settled) -> str:
        change.reviews += 1
        return delegate.assign(
            Order(self._review_job, f"Review the change of {change.draft}", change.output, subject=change.draft)
        )

    def _send_back(self, change: Settled, why: str) -> str:
        if change.revisions >= self._max_revisions:
            raise Failed(why)
        change.revisions += 1
        change.draft = delegate.revise(change.draft, why)
        return change.draft
