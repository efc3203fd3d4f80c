"""The brief that a role is given, and the failures with which it can end a task."""

from dataclasses import dataclass
from typing import Any

Json = Any


@dataclass(frozen=True)
class Brief:
    """What a role is told about its task. See `brief` in `wit/role.wit`, and `wit/schemas/context.json`."""

    id: str
    job: str
    creditor: str | None
    subject: str | None
    goal: str
    input: Json
    items: list[str]
    paths: list[str]
    constraints: list[str]
    returns: Json
    seconds: int | None
    tokens: int | None
    config: dict[str, Json]
    context: dict[str, Json]

    @property
    def ticket_id(self) -> str:
        return str(self.context["ticket_id"])

    @property
    def is_ruling(self) -> bool:
        """Whether this task is to rule on `context["question"]`, instead of doing the role's usual work."""
        return "question" in self.context


@dataclass(frozen=True)
class Offer:
    """A bid: the expected tokens for one attempt, and its chance of success from 0 to 1."""

    cost: float = 1000
    confidence: float = 0.5


class Failure(Exception):
    """Raise one of these from `work` to end the task, or from `bid` to decline it."""


class Failed(Failure):
    """This attempt could not do the task, but another attempt might."""


class Impossible(Failure):
    """The task can't be done as asked, so it is not tried again."""


class Irrelevant(Failure):
    """The task is no longer worth doing."""


class AlreadyDone(Failure):
    """Nothing needs to change. The host runs the checks before it accepts this."""
