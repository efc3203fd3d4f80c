"""Write a Remit role in Python: a module `role` with `work(brief)`, and optionally `bid(brief)`.

Each tool is an object here. Only those in the `tools` of `role.toml` can be called.
"""

from .brief import AlreadyDone, Brief, Failed, Failure, Impossible, Irrelevant, Json, Offer
from .chat import Chat, Reply, ToolResult
from .conversation import Conversation, Turn
from .host import Refusal
from .judging import certain_fault_in, fault_in
from .shepherd import Settled, Shepherd
from .team import Delivery, Envelope, Order, Report, board, delegate, escalate, mail, merge, task, verdict
from .toolkit import Finished, Tool, cite, fields
from .work import (
    ChangedFile,
    Check,
    Document,
    Excerpt,
    Output,
    agent,
    deploy,
    evaluate,
    execute,
    fetch,
    mcp,
    read,
    write,
)

__all__ = [
    "AlreadyDone", "Brief", "ChangedFile", "Chat", "Check", "Conversation", "Delivery", "Document", "Envelope",
    "Excerpt", "Failed", "Failure", "Finished", "Impossible", "Irrelevant", "Json", "Offer", "Order", "Output",
    "Refusal", "Reply", "Report", "Settled", "Shepherd", "Tool", "ToolResult", "Turn",
    "agent", "board", "certain_fault_in", "cite", "delegate", "deploy", "escalate", "evaluate", "execute", "fault_in",
    "fetch", "fields", "mail", "mcp", "merge", "read", "task", "verdict", "write",
]  # fmt: skip
