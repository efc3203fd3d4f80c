"""The model's tools, made from the role's own imports."""

import copy
import json
import re
from collections.abc import Iterator
from typing import NoReturn

from .brief import AlreadyDone, Brief, Failed, Impossible, Json
from .host import Refusal, held
from .team import board, escalate, mail, task, verdict
from .toolkit import TEXTS, Finished, Tool, cite, fields, head_and_tail, standard
from .work import Excerpt, Output, deploy, evaluate, execute, fetch, mcp, read, write

LINES = 600
MAX_EXCERPT = 30_000
MAX_PATHS = 300
MAX_HITS = 100


def _finish(output: Json) -> NoReturn:
    raise Finished(output)


def _give_up(given: Json) -> NoReturn:
    raise {"impossible": Impossible, "already_done": AlreadyDone}.get(given["kind"], Failed)(given["reason"])


def _lines(given: Json) -> tuple[int, int]:
    first = min(max(given.get("first_line") or 1, 1), 2**31)
    return first, min(max(given.get("last_line") or first + LINES - 1, 1), 2**31)


def _numbered(excerpt: Excerpt) -> str:
    """Numbered lines, and where to go on if there are more."""
    name = excerpt.path or "output"
    if b"\0" in excerpt.data:
        return f"{name} is not text"
    shown, last = "", excerpt.first_line - 1
    for line in excerpt.text.removesuffix("\n").split("\n") if excerpt.data else []:
        if len(shown) > MAX_EXCERPT:
            break
        last += 1
        shown += f"{last}\t" + head_and_tail(line.removesuffix("\r"), 2000) + "\n"
    more = f"[more follows: first_line {last + 1}]" if last < excerpt.total_lines else ""
    return f"[{cite(excerpt.uri)}] {name}, lines {excerpt.first_line}-{last} of {excerpt.total_lines}\n{shown}{more}"


def _open(given: Json) -> str:
    has_lines = given.get("first_line") or given.get("last_line")
    return _numbered(read.open(given["evidence"], _lines(given) if has_lines else None))


def _words(given: Json, key: str) -> list[str]:
    return [str(word) for word in given.get(key) or []]


def _printed(output: Output) -> str:
    ending = "timed out" if output.timed_out else f"exited with {output.exit_code}"
    return f"[{cite(output.uri)}] It {ending}; {output.tests}\n{head_and_tail(output.text, 12_000)}"


def _some(lines: list[str], limit: int) -> str:
    return "\n".join([*lines[:limit], f"[{len(lines)} in all]"])


def _search(given: Json) -> str:
    hits = read.search(given["pattern"], given.get("glob"))
    return _some([f"[{cite(hit.uri)}] {hit.path}:{hit.line}: {hit.text.strip()}" for hit in hits], MAX_HITS)


def _fetch(given: Json) -> str:
    page = fetch(given["url"])
    return f"[{cite(page.uri)}] HTTP {page.status}, {page.media_type}\n{page.body.decode(errors='replace')}"


def _mcp(index: int, name: str, about: str, parameters: Json) -> Tool:
    def run(given: Json) -> str:
        content, is_error, uri = mcp.call(name, given)
        text = f"[{cite(uri)}] " + "\n".join(part.get("text", f"[{part.get('type')}]") for part in content)
        if is_error:
            raise Refusal(text)
        return text

    plain = re.sub("[^A-Za-z0-9]", "_", name)[:54]
    return Tool(f"mcp{index}_{plain}", about, parameters if parameters.get("type") == "object" else fields(), run)


def _deliver(brief: Brief) -> Tool:
    """Its arguments are the job's `returns` schema, and the host checks them before the task ends."""
    tool = standard("deliver", _finish)
    schema = copy.deepcopy(brief.returns) if isinstance(brief.returns, dict) and brief.returns else tool.parameters
    if brief.items:
        schema.setdefault("properties", {}).setdefault("items", {"type": "object", "description": TEXTS["items"]})
    known = {"ticket_id": brief.ticket_id} if schema.get("properties", {}).pop("ticket_id", None) else {}
    schema["required"] = [key for key in schema.get("required", []) if key not in known]
    wrapped = schema.get("type") != "object" or any(key in schema for key in ("anyOf", "oneOf", "allOf"))
    if wrapped:
        schema = {
            "$defs": schema.pop("$defs", {}),
            "type": "object",
            "properties": {"output": schema},
            "required": ["output"],
        }

    def run(given: Json) -> NoReturn:
        output = given["output"] if wrapped else given
        output = {**output, **known} if isinstance(output, dict) else output
        task.check_output(output)
        _finish(output)

    return Tool(tool.name, tool.about, schema, run)


def tools_for(brief: Brief) -> Iterator[Tool]:
    if "read" in held:
        yield standard("list_files", lambda given: _some(read.files(given.get("glob") or ""), MAX_PATHS))
        yield standard("search", _search)
        yield standard("read_file", lambda given: _numbered(read.file(given["path"], _lines(given))))
        yield standard("open_evidence", _open)
    if "write" in held:
        yield standard("replace", lambda given: write.replace(given["path"], given["old_text"], given["new_text"]))
        yield standard("write_file", lambda given: write.file(given["path"], given["content"]))
        yield standard("rename_file", lambda given: write.rename(given["path"], given["new_path"]))
        yield standard("remove_file", lambda given: write.remove(given["path"]))
    if "exec" in held:
        run = standard("run", lambda given: _printed(execute.run(given["command"], *_words(given, "args"))))
        run.about += "".join(f"\n- {command.name}: {command.about}" for command in execute.commands())
        yield run
    if "eval" in held:
        yield standard("diff", lambda _: evaluate.diff())
        yield standard("touch_points", lambda _: evaluate.touch_points())
        yield standard(
            "run_checks",
            lambda _: "\n".join(
                f"{check.name}: {check.detail}\n{_printed(check.output)}" for check in evaluate.run_checks()
            ),
        )
    if "mail" in held:
        yield standard("answer_mail", lambda given: mail.respond(given["reply_to"], given["payload"]))
    if "board" in held:
        yield standard("plan", lambda _: board.plan())
        yield standard("claim", lambda given: "it is yours" if board.claim(given["item"]) else "another task has it")
    if "escalate" in held:
        yield standard(
            "escalate",
            lambda given: escalate(
                given["decision"], given["question"], _words(given, "choices"), _words(given, "evidence")
            ),
        )
    if "fetch" in held:
        yield standard("fetch", _fetch)
    if "mcp" in held:
        yield from (
            _mcp(index, tool.name, tool.about, json.loads(tool.parameters))
            for index, tool in enumerate(mcp.list_tools())
        )
    if "deploy" in held:
        yield standard("deploy", lambda given: _printed(deploy(given["command"])))
    if "verdict" in held and brief.subject:
        yield standard("approve", lambda given: _finish(verdict.approve(given["reason"])))
        yield standard(
            "reject",
            lambda given: _finish(
                verdict.reject(given["failing_check"], given["what_would_settle_it"], given["decision"])
            ),
        )
    else:
        yield _deliver(brief)
    yield standard("give_up", _give_up)
