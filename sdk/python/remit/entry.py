"""The component's exports, which call the author's module."""

import json
import random
import traceback
from collections.abc import Callable
from types import ModuleType

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import role as contract
from wit_world.imports import types

from .brief import Brief, Failure, Offer
from .host import Refusal
from .team import FAILURES


def _brief(raw: types.Brief) -> Brief:
    # Python starts from a snapshot, so without a new seed every agent would get the same random numbers.
    random.seed()
    return Brief(
        raw.id, raw.job, raw.creditor, raw.subject, raw.goal, json.loads(raw.input), raw.items, raw.paths,
        raw.constraints, json.loads(raw.returns), raw.budget.seconds, raw.budget.tokens, json.loads(raw.config),
        json.loads(raw.context),
    )  # fmt: skip


def _reason(error: Exception) -> str:
    if isinstance(error, (Failure, Refusal)):
        return str(error)
    return f"it crashed: {error!r}\n{traceback.format_exc()}"


def _default_bid(brief: Brief) -> Offer:
    return Offer(brief.config.get("cost", Offer.cost), brief.config.get("confidence", Offer.confidence))


def export(module: ModuleType) -> type[exports.Role]:
    bid: Callable[[Brief], Offer] = getattr(module, "bid", _default_bid)
    work = module.work

    class Role(exports.Role):
        def bid(self, brief: types.Brief) -> contract.Offer:
            try:
                offer = bid(_brief(brief))
                return contract.Offer(float(offer.cost), float(offer.confidence))
            except Exception as error:
                raise Err(_reason(error)) from None

        def work(self, brief: types.Brief) -> str:
            try:
                return json.dumps(work(_brief(brief)))
            except Exception as error:
                case = next((case for kind, case in FAILURES.items() if isinstance(error, kind)), types.Failure_Failed)
                raise Err(case(_reason(error))) from None

    return Role
