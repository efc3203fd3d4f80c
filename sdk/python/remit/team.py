"""The tools for working with the rest of the team. docs/tools.md describes each."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from wit_world.imports import types

from .brief import Brief, Failed, Failure, Json, brief_for_host, failure_from_host
from .host import call, tools


@dataclass(frozen=True)
class Order:
    job: str
    goal: str
    input: Json = field(default_factory=dict)
    items: Sequence[str] = ()
    paths: Sequence[str] = ()
    constraints: Sequence[str] = ()
    seconds: int | None = None
    tokens: int | None = None
    after: Sequence[str] = ()
    subject: str | None = None
    options: Json = None


@dataclass(frozen=True)
class Delivery:
    output: Json
    has_change: bool
    review: Json
    """The host's record of the task's verdict, if it gave one."""


@dataclass(frozen=True)
class Report:
    task: str
    outcome: Delivery | Failure
    detail: Json

    def delivery(self) -> Delivery:
        """Raises the task's failure, if it ended in one."""
        if isinstance(self.outcome, Failure):
            raise self.outcome
        return self.outcome


@dataclass(frozen=True)
class Envelope:
    id: str
    sender: str
    kind: str
    topic: str
    payload: Json
    reply_to: str | None
    to: str = ""


def _millis(seconds: float | None) -> int | None:
    return None if seconds is None else int(seconds * 1000)


def _order(order: Order) -> tools.delegate.Order:
    return tools.delegate.Order(
        order.job, order.goal, json.dumps(order.input), list(order.items), list(order.paths), list(order.constraints),
        types.Budget(order.seconds, order.tokens), list(order.after), order.subject, json.dumps(order.options),
    )  # fmt: skip


def _report(raw: tools.delegate.Report) -> Report:
    ended = raw.outcome.value
    if isinstance(ended, tools.delegate.Delivery):
        review = json.loads(ended.review.detail) if ended.review else None
        return Report(raw.task, Delivery(json.loads(ended.output), ended.has_change, review), json.loads(raw.detail))
    return Report(raw.task, failure_from_host(ended), json.loads(raw.detail))


class Task:
    def progress(self, note: str) -> None:
        call(tools.task.progress, note)

    def remaining(self) -> types.Budget:
        return tools.task.remaining()

    def check_output(self, output: Json) -> None:
        call(tools.task.check_output, json.dumps(output))

    def in_words(self, brief: Brief) -> str:
        """Puts a brief into words, as a `Conversation` tells it to a model."""
        return call(tools.task.in_words, brief_for_host(brief))


class Verdict:
    """Approves or rejects the subject. Either call returns an output that the verifier can return from `work`."""

    def comment(self, path: str, line: int, text: str, on_base: bool = False) -> None:
        """Attaches a comment to the verdict that follows. With `on_base`, `line` is a number from before the change."""
        call(tools.verdict.comment, path, line, text, on_base)

    def approve(self, reason: str) -> Json:
        call(tools.verdict.approve, reason)
        return {"verdict": "approved", "reason": reason}

    def reject(self, failing_check: str, what_would_settle_it: str, decision: str = "acceptance") -> Json:
        call(tools.verdict.reject, decision, failing_check, what_would_settle_it)
        details = {"decision": decision, "failing_check": failing_check, "what_would_settle_it": what_would_settle_it}
        return {"verdict": "rejected", **details}


class Merge:
    def land(self, task: str) -> Json:
        """Returns `{"commit"}` if the change landed, or else `{"check", "reason"}`."""
        landing = call(tools.merge.land, task).value
        if isinstance(landing, str):
            return {"commit": landing}
        return {**json.loads(landing.detail), "check": landing.check}


class Delegate:
    def jobs(self) -> Json:
        return json.loads(tools.delegate.jobs())

    def assign(self, order: Order) -> str:
        return call(tools.delegate.assign, _order(order))

    def split(self, orders: Sequence[Order]) -> list[str]:
        return call(tools.delegate.split, [_order(order) for order in orders])

    def revise(self, task: str, note: str) -> str:
        return call(tools.delegate.revise, task, note)

    def cancel(self, task: str, reason: str) -> None:
        call(tools.delegate.cancel, task, reason)

    def wait(self, seconds: float | None = None) -> Report | Literal["mail", "timeout", "idle"]:
        news = call(tools.delegate.wait, _millis(seconds))
        if isinstance(news, tools.delegate.News_Report):
            return _report(news.value)
        if isinstance(news, tools.delegate.News_Mail):
            return "mail"
        return "idle" if isinstance(news, tools.delegate.News_Idle) else "timeout"

    def run(self, order: Order) -> Delivery:
        """Orders one task and waits for it. Use this only when no other subtask is running."""
        task = self.assign(order)
        while (news := self.wait()) != "idle":
            if isinstance(news, Report) and news.task == task:
                return news.delivery()
        raise Failed(f"{task} will send no report")


class Mail:
    def request(self, to: str, topic: str, payload: Json) -> str:
        return call(tools.mail.request, to, topic, json.dumps(payload))

    def respond(self, reply_to: str, payload: Json) -> str:
        return call(tools.mail.respond, reply_to, json.dumps(payload))

    def broadcast(self, topic: str, payload: Json) -> str:
        return call(tools.mail.broadcast, topic, json.dumps(payload))

    def receive(self, seconds: float | None = None) -> Envelope | None:
        raw = call(tools.mail.receive, _millis(seconds))
        if raw is None:
            return None
        kind = raw.kind.name.lower()
        return Envelope(raw.id, raw.sender, kind, raw.topic, json.loads(raw.payload), raw.reply_to, raw.to)


class Board:
    def plan(self) -> Json:
        return json.loads(tools.board.plan())

    def claim(self, item: str) -> bool:
        return call(tools.board.claim, item)


def escalate(
    decision: str, question: str, choices: Sequence[str] = (), evidence: Sequence[str] = ()
) -> tools.escalate.Ruling:
    return call(tools.escalate.escalate, decision, question, list(choices), list(evidence))


task, verdict, merge, delegate, mail, board = Task(), Verdict(), Merge(), Delegate(), Mail(), Board()
