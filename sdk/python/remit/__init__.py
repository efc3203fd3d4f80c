"""Write a Remit role in Python: a module `role` with `work(brief)`, and optionally `bid(brief)`.

Each tool is an object here. Only those in the `tools` of `role.toml` can be called.
"""

from .brief import AlreadyDone, Brief, Failed, Failure, Impossible, Irrelevant, Json, Offer
from .conversation import Conversation
from .host import Refusal
from .shepherd import Settled, Shepherd
from .team import Delivery, Order, Report, board, delegate, escalate, mail, merge, task, verdict
from .toolkit import Finished, Tool, cite, fields
from .work import Check, Excerpt, Output, agent, deploy, evaluate, execute, fetch, mcp, read, write

__all__ = [
    "AlreadyDone", "Brief", "Check", "Conversation", "Delivery", "Excerpt", "Failed", "Failure", "Finished",
    "Impossible", "Irrelevant", "Json", "Offer", "Order", "Output", "Refusal", "Report", "Settled", "Shepherd", "Tool",
    "agent", "board", "cite", "delegate", "deploy", "escalate", "evaluate", "execute", "fetch", "fields", "mail",
    "mcp", "merge", "read", "task", "verdict", "write",
]  # fmt: skip
