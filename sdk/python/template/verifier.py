"""A verifier: approves a change that passes the checks, unless it adds a debugging statement."""

from remit import Brief, Json, evaluate, verdict

DEBUG_STATEMENTS = ["breakpoint()", "debugger;", "dbg!("]


def work(brief: Brief) -> Json:
    for check in evaluate.run_checks():
        if not check.passed:
            return verdict.reject(f"{check.name}: {'; '.join(check.detail['faults'])}", "the check passes")
    for line in evaluate.diff().splitlines():
        if line.startswith("+") and any(word in line for word in DEBUG_STATEMENTS):
            return verdict.reject(f"it leaves a debugger in: {line[1:].strip()}", "that line is gone")
    return verdict.approve("the checks hold, and no debugger is left in")
