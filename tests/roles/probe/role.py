"""A verifier that uses all of `Conversation`, and calls each tool that a verifier may hold. See role.rs."""

import sys
from collections.abc import Callable

from remit import (
    Brief,
    Conversation,
    Finished,
    Impossible,
    Json,
    Refusal,
    Tool,
    Turn,
    board,
    cite,
    evaluate,
    execute,
    fetch,
    fields,
    mail,
    mcp,
    read,
    task,
    verdict,
)


def work(brief: Brief) -> Json:
    print("first line")
    print("second line")
    print("third line", file=sys.stderr)
    text = fields(("text", "string", "Any text."))
    own_tools = [
        Tool("echo", "Say a text back.", text, echo),
        Tool("tour", "Call each tool.", fields(), lambda _: tour(brief)),
        Tool("veto", "Reject the change.", text, veto),
    ]
    return (
        Conversation(brief, "You are a probe.", own_tools)
        .with_background("house_rules", "Be brief.")
        .knowing("numbers", [1, 2, 3])
        .between_turns(step_in)
        .run()
    )


def step_in(turn: Turn) -> str | None:
    if turn.text == "I am lost.":
        raise Impossible("the model is lost")
    if turn.number == 1:
        return f"In turn 1 you called: {' '.join(call.name for call in turn.calls)}"
    return None


def echo(arguments: Json) -> str:
    if not arguments["text"]:
        raise Refusal("there is nothing to say")
    return f"you said {arguments['text']}"


def veto(arguments: Json) -> None:
    verdict.comment("shop.sh", 1, "It was right before.", on_base=True)
    verdict.comment("shop.sh", 1, arguments["text"])
    raise Finished(verdict.reject(arguments["text"], "it is undone"))


def refusal_of(attempt: Callable[[], object]) -> list[str]:
    try:
        attempt()
    except Refusal as refusal:
        return [f"refused {refusal}"]
    return []


def tour(brief: Brief) -> str:
    """Says what the tools give, one fact a line."""
    lines = [f"job {brief.job}"]
    for file in evaluate.hunks():
        lines.append(f"file {file.old_path or '-'} {file.new_path or '-'}")
        lines += [f"removed {number} {text}" for number, text in file.removed]
        lines += [f"added {number} {text}" for number, text in file.added]
    lines += [f"check {check.name} {'passed' if check.passed else 'failed'}" for check in evaluate.run_checks()]
    before = read.base("shop.sh", (1, 1))
    after = read.text("shop.sh")
    lines.append(f"base {before.text.rstrip()}")
    lines.append(f"now {after.total_lines} lines, cited as {cite(after.uri)}")
    lines.append(f"files {' '.join(read.files('*.sh'))}")
    lines += [f"hit {hit.path} {hit.line}" for hit in read.search("double", "shop.sh")]
    document = read.document("notes/cut.pdf")
    lines.append(f"document {document.place} {document.unread.cause}")
    lines.append(f"unread {read.unread_sources().sources[0].path}")
    lines.append(f"passages {len(read.search_documents('naïve').passages)}")
    lines += [f"quote {quote.value} {quote.score}" for quote in read.find_quotes("naive").quotes]
    lines += refusal_of(lambda: read.base("missing.txt"))
    greeting = execute.run("greet", "wörld")
    lines.append(f"exec {-1 if greeting.exit_code is None else greeting.exit_code} {greeting.text.rstrip()}")
    for tool in mcp.list_tools():
        content, _, _ = mcp.call(tool.name, {"text": "hello"})
        lines.append(f"mcp {tool.name} {content[0]['text']}")
    lines += refusal_of(lambda: fetch("https://example.invalid/"))
    lines += refusal_of(lambda: board.claim(""))
    envelope = mail.receive(0)
    lines.append(f"mail {envelope.topic if envelope else 'none'}")
    task.progress("toured")
    return "\n".join(lines)
