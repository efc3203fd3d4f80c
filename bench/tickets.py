"""Tickets on the sample repositories, and a scripted model that does them."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SAMPLES = Path(__file__).resolve().parent.parent / "tests/repos"

Call = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Ticket:
    """A bug to plant in a sample. No goal names a path, so the researcher always uses its model."""

    sample: str
    check: str
    goal: str
    name: str
    source: str
    right: str
    wrong: str
    tests: str
    before_new_test: str
    new_test: str


TICKETS = [
    Ticket(
        sample="python",
        check="python3 -m pytest",
        goal="A reader who is exactly two days late is fined, although that is within the grace period",
        name="GRACE_DAYS",
        source="library/loans.py",
        right="late <= GRACE_DAYS",
        wrong="late < GRACE_DAYS",
        tests="tests/test_loans.py",
        before_new_test="def test_a_fine_is_capped",
        new_test="def test_the_last_day_of_grace_is_free():\n    assert fine(0, 2, 10, 400) == 0\n\n\n",
    ),
    Ticket(
        sample="node",
        check="node --test",
        goal="A shift that starts just as another ends is refused, as if the two overlapped",
        name="overlaps",
        source="src/rota.js",
        right="b.start < a.end",
        wrong="b.start <= a.end",
        tests="test/rota.test.js",
        before_new_test='  it("refuses shifts that overlap"',
        new_test='  it("takes the next shift", () => {\n    const rota = new Rota();\n'
        "    rota.add({ start: 1, end: 2 });\n    assert.ok(rota.add({ start: 2, end: 3 }));\n  });\n\n",
    ),
    Ticket(
        sample="rust",
        check="cargo test",
        goal="Water that rises exactly to the mark is not counted as a flood",
        name="floods",
        source="src/lib.rs",
        right="pair[1] >= mark",
        wrong="pair[1] > mark",
        tests="tests/floods.rs",
        before_new_test="#[test]\nfn an_ebb_is_none",
        new_test="#[test]\nfn one_rise_to_the_mark() {\n    assert_eq!(tide::floods(&[4, 5], 5), 1);\n}\n\n",
    ),
]


def scripts(ticket: Ticket, has_team: bool, adds_test: bool = True) -> dict[str, list[Call]]:
    """Each role's calls, one a turn."""
    read_source: Call = ("read_file", {"path": ticket.source})
    read_tests: Call = ("read_file", {"path": ticket.tests})
    cause = f"`{ticket.wrong}` in {ticket.source} must be `{ticket.right}`. Its tests are in {ticket.tests}."
    find: list[Call] = [("list_files", {}), ("search", {"pattern": ticket.name}), read_source, read_tests]
    added = ticket.new_test + ticket.before_new_test
    add_test: Call = ("replace", {"path": ticket.tests, "old_text": ticket.before_new_test, "new_text": added})
    edit_and_test: list[Call] = [
        ("replace", {"path": ticket.source, "old_text": ticket.wrong, "new_text": ticket.right}),
        *([add_test] if adds_test else []),
        ("run", {"command": "dev-tests"}),
        ("deliver", {"title": "Fix the boundary", "root_cause": cause, "dev_tests_passed": True, "assumptions": []}),
    ]
    if not has_team:
        return {"coder": find + edit_and_test}
    finding: Call = ("deliver", {"root_cause": cause, "evidence_uri": "E1", "confidence": 0.9, "severity": "low"})
    return {
        "researcher": [*find, finding],
        "coder": edit_and_test,
        "reviewer": [read_source, read_tests, ("approve", {"reason": "The boundary is right, and has a test."})],
    }


def plant(ticket: Ticket, repo: Path) -> None:
    shutil.copytree(SAMPLES / ticket.sample, repo)
    source = repo / ticket.source
    source.write_text(source.read_text().replace(ticket.right, ticket.wrong))
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run(["git", "-c", "user.name=b", "-c", "user.email=b@localhost", *command], cwd=repo, check=True)


def reply(body: bytes, left: dict[str, list[Call]]) -> tuple[str, bytes]:
    """Return the role that sent a request, and a reply that makes the next of its calls."""
    role = json.loads(body)["messages"][0]["content"].removeprefix("You are the ").split(".")[0]
    name, arguments = left[role].pop(0)
    call = {"function": {"name": name, "arguments": json.dumps(arguments)}}
    return role, json.dumps({"choices": [{"message": {"tool_calls": [call]}}]}).encode()
