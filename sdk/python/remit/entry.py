"""The component's exports, which call the author's module."""

import json
import random
from collections.abc import Callable
from types import ModuleType

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import role as contract
from wit_world.imports import types

from .brief import Brief, Failure, Offer, brief_from_host, failure_for_host
from .crashes import describe
from .host import Refusal


def _reason(error: BaseException) -> str:
    reason = str(error) if isinstance(error, (Failure, Refusal)) else f"it crashed: {describe(error)}"
    if isinstance(error, ModuleNotFoundError):
        reason += "\nA running role can't load a module. Import it at the top of the file."
    # The host takes only valid Unicode.
    return reason.encode(errors="replace").decode()


def _default_bid(brief: Brief) -> Offer:
    return Offer(brief.config.get("cost", Offer.cost), brief.config.get("confidence", Offer.confidence))


def export(module: ModuleType) -> type[exports.Role]:
    bid: Callable[[Brief], Offer] = getattr(module, "bid", _default_bid)
    work = module.work

    # Python starts from a snapshot, so without a new seed every agent would get the same random numbers.
    class Role(exports.Role):
        def bid(self, brief: types.Brief) -> contract.Offer:
            random.seed()
            try:
                offer = bid(brief_from_host(brief))
                return contract.Offer(float(offer.cost), float(offer.confidence))
            except BaseException as error:
                raise Err(_reason(error)) from None

        def work(self, brief: types.Brief) -> str:
            random.seed()
            try:
                return json.dumps(work(brief_from_host(brief)))
            except BaseException as error:
                raise Err(failure_for_host(error, _reason(error))) from None

    return Role
