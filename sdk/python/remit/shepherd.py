"""Takes changes through review and the gate. The role must hold `delegate` and `merge`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from .brief import Failed, Failure, Impossible, Irrelevant, Json
from .host import Refusal
from .team import Order, Report, delegate, merge

MAX_REVIEWS = 50


@dataclass(frozen=True)
class Settled:
    """What became of a change. It landed if there is no `failure`.

    `rejection` is set if its `owner_job` is not the author's job, as when it is for the job that owns the facts.
    """

    task: str
    output: Json = None
    failure: Failure | None = None
    rejection: Json = None


@dataclass
class _Followed:
    first: str
    job: str
    draft: str
    output: Json = None
    revisions: int = 0
    reviews: int = 0
    last_objection: str = ""
    # The draft that `draft` revises, and whether a review that the host ordered has approved it after all.
    revised: str = ""
    is_reinstated: bool = False


class Shepherd:
    """Orders a review of each delivered change, lands what is approved, and sends back what is refused."""

    def __init__(self, review_job: str = "review", max_revisions: int = 3) -> None:
        self._review_job = review_job
        self._max_revisions = max_revisions
        self._awaited: dict[str, _Followed] = {}

    def follow(self, task: str, job: str = "code") -> None:
        """Starts following a task that will deliver a change. `job` is the job that it was ordered from."""
        self._awaited[task] = _Followed(task, job, task)

    def __iter__(self) -> Iterator[Settled]:
        """Yields each change as soon as it is settled."""
        while self._awaited:
            news = delegate.wait()
            if news == "idle":
                blocked, reason = next(iter(self._awaited)), "what it comes after did not land"
                with suppress(Refusal):
                    delegate.cancel(blocked, reason)
                yield Settled(self._awaited.pop(blocked).first, failure=Irrelevant(reason))
            elif isinstance(news, Report) and news.task in self._awaited:
                change = self._awaited.pop(news.task)
                try:
                    step = self._advance(change, news)
                except (Failure, Refusal) as error:
                    step = Settled(change.first, failure=error if isinstance(error, Failure) else Failed(str(error)))
                if isinstance(step, Settled):
                    yield step
                else:
                    self._awaited[step] = change
            elif isinstance(news, Report):
                self._on_other_report(news)

    def _on_other_report(self, report: Report) -> None:
        """Notes the verdict of a review that the host ordered."""
        with suppress(Failure):
            review = report.delivery().review or {}
            for change in self._awaited.values():
                if change.revised == review.get("subject"):
                    change.is_reinstated = review["verdict"] == "approved"

    def _advance(self, change: _Followed, report: Report) -> str | Settled:
        """Takes a change's next step. Returns the task to wait for next, or what became of the change."""
        try:
            delivery = report.delivery()
        except Failure as failure:
            if report.task != change.draft:
                raise Failed(f"the review of {change.draft} failed: {failure}") from None
            if change.is_reinstated:
                change.draft, change.is_reinstated = change.revised, False
                return self._land(change)
            if change.last_objection and isinstance(failure, (Failed, Impossible)):
                raise Failed(f"{change.last_objection}; and then: {failure}") from None
            raise
        if report.task == change.draft:
            change.output = delivery.output
            return self._review(change)
        if (review := delivery.review) is None:
            raise Failed(f"the review of {change.draft} gave no verdict")
        if review["verdict"] != "approved":
            why = f"`{review['role']}` rejected the change: {review['failing_check']}"
            if review["owner_job"] not in (None, change.job, self._review_job):
                return Settled(change.first, failure=Failed(why), rejection=review)
            return self._send_back(change, why)
        return self._land(change)

    def _land(self, change: _Followed) -> str | Settled:
        landing = merge.land(change.draft)
        if "commit" in landing:
            return Settled(change.first, change.output)
        if landing["check"] == "touch-points" and change.reviews < MAX_REVIEWS:
            return self._review(change)
        return self._send_back(change, f"the gate refused the change: {landing['reason']}")

    def _review(self, change: _Followed) -> str:
        change.reviews += 1
        goal = f"Review the change of {change.draft}"
        try:
            return delegate.assign(Order(self._review_job, goal, change.output, subject=change.draft))
        except Refusal as refusal:
            # The revision is identical to a change that was already rejected.
            if refusal.code == "denied" and change.revisions > 0:
                return self._send_back(change, change.last_objection)
            raise

    def _send_back(self, change: _Followed, why: str) -> str:
        if change.revisions >= self._max_revisions:
            raise Failed(why)
        change.revisions += 1
        change.revised, change.is_reinstated = change.draft, False
        change.draft, change.last_objection = delegate.revise(change.draft, why), why
        return change.draft
