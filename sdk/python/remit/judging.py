"""Says whether a check's result is a reason to reject the subject."""

from .brief import Brief
from .work import Check


def fault_in(brief: Brief, check: Check) -> str | None:
    """Returns the reason to reject the subject over this check's result, if there is one.

    A change that covers the whole ticket must leave none of the ticket's tests failing. A change that covers only one
    part may leave some for the other parts. One that is plainly about something else may leave the tests that were red
    on the base, and the host then asks a person.
    """
    subject = brief.context.get("subject") or {}
    unopened = check.detail.get("unopened") or []
    is_unopened = all(path in unopened for path in subject.get("paths") or [])
    only_adds_tests = check.detail.get("added") and not check.detail.get("turned_green")
    return _fault_among(brief, check, "must_turn_green" if is_unopened or only_adds_tests else "still_red")


def certain_fault_in(brief: Brief, check: Check) -> str | None:
    """Like `fault_in`, for a verifier that can judge by itself whether an old red test bears on the ticket."""
    return _fault_among(brief, check, "must_turn_green")


def _fault_among(brief: Brief, check: Check, key: str) -> str | None:
    """`key` names the list of red tests that count against a change for the whole ticket."""
    if not check.passed:
        return f"`{check.name}`: {'; '.join(check.detail.get('faults', []))}"
    subject = brief.context.get("subject") or {}
    is_whole_ticket = subject.get("goal") == brief.context["ticket"] and not subject.get("reproduction")
    # A run under earlier rules has no `must_turn_green`.
    red = check.detail.get(key if check.detail.get(key) is not None else "still_red")
    return f"`{check.name}`: these still fail: {', '.join(red)}" if is_whole_ticket and red else None
