"""What a role is given, and the ways in which it ends without a delivery."""

from dataclasses import dataclass
from typing import Any

Json = Any


@dataclass(frozen=True)
class Brief:
    """See `brief` in `wit/role.wit`, and `wit/schemas/context.json`."""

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
        """Whether this task is to rule on `context["question"]`, and not to do the role's usual work."""
        return "question" in self.context


@dataclass(frozen=True)
class Offer:
    """Expected tokens for one attempt, and the chance that it succeeds."""

    cost: float = 1000
    confidence: float = 0.5


class Failure(Exception):
    """Raise one of these from `work` to end the task, or from `bid` to decline it."""


class Failed(Failure):
    """This attempt could not do it; another may."""


class Impossible(Failure):
    """Nobody could do it as asked."""


class Irrelevant(Failure):
    """It is no longer wanted."""


class AlreadyDone(Failure):
    """Nothing needs to change. The host checks that."""
