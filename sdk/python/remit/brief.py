"""The brief that a role is given, and the failures with which it can end a task."""

import json
from dataclasses import dataclass
from typing import Any

from wit_world.imports import types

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

    @property
    def judges_a_change(self) -> bool:
        """Whether the subject delivered a change, and not only an output."""
        return bool((self.context.get("subject") or {}).get("paths"))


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


_FAILURES = {
    Failed: types.Failure_Failed,
    Impossible: types.Failure_Impossible,
    Irrelevant: types.Failure_Irrelevant,
    AlreadyDone: types.Failure_AlreadyDone,
}


def failure_from_host(raw: types.Failure) -> Failure:
    return next(kind(raw.value) for kind, case in _FAILURES.items() if isinstance(raw, case))


def failure_for_host(error: BaseException, reason: str) -> object:
    case = next((case for kind, case in _FAILURES.items() if isinstance(error, kind)), types.Failure_Failed)
    return case(reason)


def brief_from_host(raw: types.Brief) -> Brief:
    return Brief(
        raw.id, raw.job, raw.creditor, raw.subject, raw.goal, json.loads(raw.input), raw.items, raw.paths,
        raw.constraints, json.loads(raw.returns), raw.budget.seconds, raw.budget.tokens, json.loads(raw.config),
        json.loads(raw.context),
    )  # fmt: skip


def brief_for_host(brief: Brief) -> types.Brief:
    return types.Brief(
        brief.id, brief.job, brief.creditor, brief.subject, brief.goal, json.dumps(brief.input), list(brief.items),
        list(brief.paths), list(brief.constraints), json.dumps(brief.returns),
        types.Budget(brief.seconds, brief.tokens), json.dumps(brief.config), json.dumps(brief.context),
    )  # fmt: skip
