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


def _give_up(arguments: Json) -> NoReturn:
    raise {"impossible": Impossible, "already_done": AlreadyDone}.get(arguments["kind"], Failed)(arguments["reason"])


def _lines(arguments: Json) -> tuple[int, int]:
    first = min(max(arguments.get("first_line") or 1, 1), 2**31)
    return first, min(max(arguments.get("last_line") or first + LINES - 1, 1), 2**31)


def _format_excerpt(excerpt: Excerpt) -> str:
    """Numbers an excerpt's lines, and says where to continue if there are more."""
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


def _open(arguments: Json) -> str:
    has_lines = arguments.get("first_line") or arguments.get("last_line")
    return _format_excerpt(read.open(arguments["evidence"], _lines(arguments) if has_lines else None))


def _string_list(arguments: Json, key: str) -> list[str]:
    return [str(word) for word in arguments.get(key) or []]


def _format_output(output: Output) -> str:
    ending = "timed out" if output.timed_out else f"exited with {output.exit_code}"
    return f"[{cite(output.uri)}] It {ending}; {output.tests}\n{head_and_tail(output.text, 12_000)}"


def _first_lines(lines: list[str], limit: int) -> str:
    return "\n".join([*lines[:limit], f"[{len(lines)} in all]"])


def _search(arguments: Json) -> str:
    lines = min(max(arguments.get("context") or 0, 0), 2**31)
    shown = []
    for passage in read.search_with_context(arguments["pattern"], arguments.get("glob"), lines):
        hit = passage.hit
        matched = f"[{cite(hit.uri)}] {hit.path}:{hit.line}: {hit.text if lines else hit.text.strip()}"
        shown.append("\n".join([*passage.before, matched, *passage.after, "--"]) if lines else matched)
    return _first_lines(shown, MAX_HITS)


def _history(arguments: Json) -> str:
    page = read.log(arguments.get("path"), arguments.get("after"))
    shown = [
        f"{commit.id} {commit.date} {commit.author}\n  {''.join(commit.message.splitlines()[:1])}"
        for commit in page.commits
    ]
    return "\n".join([*shown, "[there are older commits]" if page.truncated else "[there are no more]"])


def _extras() -> Iterator[Tool]:
    granted = read.granted_extras()
    if granted.history:
        yield standard("history", _history)
        yield standard(
            "show_commit",
            lambda arguments: _format_excerpt(read.show(arguments["commit"], arguments.get("path"), _lines(arguments))),
        )
    if granted.dependencies:
        yield standard("dependency_folders", lambda _: "\n".join(granted.dependencies))


def _replace(arguments: Json) -> dict[str, int] | None:
    path, old_text, new_text = arguments["path"], arguments["old_text"], arguments["new_text"]
    if arguments.get("all"):
        return write.replace_all(path, old_text, new_text, bool(arguments.get("whole_words")))
    write.replace(path, old_text, new_text)
    return None


def _fetch(arguments: Json) -> str:
    page = fetch(arguments["url"])
    return f"[{cite(page.uri)}] HTTP {page.status}, {page.media_type}\n{page.body.decode(errors='replace')}"


def _mcp(index: int, name: str, about: str, parameters: Json) -> Tool:
    def run(arguments: Json) -> str:
        content, is_error, uri = mcp.call(name, arguments)
        text = f"[{cite(uri)}] " + "\n".join(part.get("text", f"[{part.get('type')}]") for part in content)
        if is_error:
            raise Refusal(text)
        return text

    plain = re.sub("[^A-Za-z0-9]", "_", name)[:54]
    return Tool(f"mcp{index}_{plain}", about, parameters if parameters.get("type") == "object" else fields(), run)


def _deliver(brief: Brief) -> Tool:
    """The tool that ends the task with an output, which the host first checks against the `returns` schema."""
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

    def run(arguments: Json) -> NoReturn:
        output = arguments["output"] if wrapped else arguments
        output = {**output, **known} if isinstance(output, dict) else output
        task.check_output(output)
        _finish(output)

    return Tool(tool.name, tool.about, schema, run)


def tools_for(brief: Brief) -> Iterator[Tool]:
    if "read" in held:
        yield standard("list_files", lambda arguments: _first_lines(read.files(arguments.get("glob") or ""), MAX_PATHS))
        yield standard("search", _search)
        yield standard("read_file", lambda arguments: _format_excerpt(read.text(arguments["path"], _lines(arguments))))
        yield standard("open_evidence", _open)
        yield from _extras()
    if "write" in held:
        yield standard("replace", _replace)
        yield standard("write_file", lambda arguments: write.text(arguments["path"], arguments["content"]))
        yield standard(
            "set_executable", lambda arguments: write.set_executable(arguments["path"], arguments["executable"])
        )
        yield standard("rename_file", lambda arguments: write.rename(arguments["path"], arguments["new_path"]))
        yield standard("remove_file", lambda arguments: write.remove(arguments["path"]))
    if "exec" in held:
        run = standard(
            "run", lambda arguments: _format_output(execute.run(arguments["command"], *_string_list(arguments, "args")))
        )
        run.about += "".join(f"\n- {command.name}: {command.about}" for command in execute.commands())
        yield run
    if "eval" in held:
        yield standard("diff", lambda _: evaluate.diff())
        yield standard("touch_points", lambda _: evaluate.touch_points())
        yield standard(
            "run_checks",
            lambda _: "\n".join(
                f"{check.name}: {check.detail}\n{_format_output(check.output)}" for check in evaluate.run_checks()
            ),
        )
    if "mail" in held:
        yield standard("answer_mail", lambda arguments: mail.respond(arguments["reply_to"], arguments["payload"]))
    if "board" in held:
        yield standard("plan", lambda _: board.plan())
        yield standard(
            "claim", lambda arguments: "it is yours" if board.claim(arguments["item"]) else "another task has it"
        )
    if "escalate" in held:
        yield standard(
            "escalate",
            lambda arguments: escalate(
                arguments["decision"],
                arguments["question"],
                _string_list(arguments, "choices"),
                _string_list(arguments, "evidence"),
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
        yield standard("deploy", lambda arguments: _format_output(deploy(arguments["command"])))
    if "verdict" in held and brief.subject:
        yield standard("approve", lambda arguments: _finish(verdict.approve(arguments["reason"])))
        yield standard(
            "reject",
            lambda arguments: _finish(
                verdict.reject(arguments["failing_check"], arguments["what_would_settle_it"], arguments["decision"])
            ),
        )
    else:
        yield _deliver(brief)
    yield standard("give_up", _give_up)
