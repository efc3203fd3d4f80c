"""The tools that work on files, commands and the outside world. docs/tools.md describes each."""

from __future__ import annotations

import json
from dataclasses import dataclass

from wit_world.imports import types

from .brief import Json
from .host import call, tools


@dataclass(frozen=True)
class Excerpt:
    path: str | None
    first_line: int
    total_lines: int
    data: bytes
    truncated: bool
    uri: str

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


@dataclass(frozen=True)
class Output:
    exit_code: int | None
    timed_out: bool
    text: str
    truncated: bool
    tests: Json
    uri: str


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: Json
    output: Output


@dataclass(frozen=True)
class ChangedFile:
    """A file that a change touches. A new file has no `old_path`, and a removed one has no `new_path`."""

    old_path: str | None
    new_path: str | None
    hunks: list[tools.eval.Hunk]

    @property
    def path(self) -> str:
        """The file's path after the change or, if the change removes it, before."""
        return self.new_path or self.old_path or ""

    @property
    def added(self) -> list[tuple[int, str]]:
        """The lines that the change adds, each with its number in the new file."""
        lines = (line for hunk in self.hunks for line in hunk.lines)
        return [(line.new_number, line.text) for line in lines if line.new_number and not line.old_number]

    @property
    def removed(self) -> list[tuple[int, str]]:
        """The lines that the change removes, each with its number on the base."""
        lines = (line for hunk in self.hunks for line in hunk.lines)
        return [(line.old_number, line.text) for line in lines if line.old_number and not line.new_number]


@dataclass(frozen=True)
class Document:
    """`unread` is set if the file could not be read whole."""

    excerpt: Excerpt
    place: str | None
    unread: tools.read.UnreadSource | None


def _output(raw: types.CommandOutput) -> Output:
    return Output(raw.exit_code, raw.timed_out, raw.text, raw.truncated, json.loads(raw.tests), raw.uri)


def _excerpt(raw: tools.read.Excerpt) -> Excerpt:
    return Excerpt(raw.path, raw.first_line, raw.total_lines, raw.bytes, raw.truncated, raw.uri)


class Read:
    def files(self, glob: str = "") -> list[str]:
        paths: list[str] = []
        while True:
            page = call(tools.read.list_files, glob, paths[-1] if paths else None)
            paths += page.paths
            if not page.truncated:
                return paths

    def file(self, path: str, lines: tuple[int, int] | None = None) -> Excerpt:
        return _excerpt(call(tools.read.read_file, path, tools.read.Span(*lines) if lines else None))

    def text(self, path: str, lines: tuple[int, int] | None = None) -> Excerpt:
        """Like `file`, but gives UTF-8 whatever the file's own encoding."""
        return _excerpt(call(tools.read.read_text, path, tools.read.Span(*lines) if lines else None))

    def base(self, path: str, lines: tuple[int, int] | None = None) -> Excerpt:
        """Like `text`, but gives the file as it was before the subject's change, or before this task's edits."""
        return _excerpt(call(tools.read.read_base, path, tools.read.Span(*lines) if lines else None))

    def search(self, regex: str, glob: str | None = None) -> list[tools.read.Hit]:
        """Returns the first 1,000 matching lines."""
        return call(tools.read.search, regex, glob).hits

    def search_with_context(self, regex: str, glob: str | None, lines: int) -> list[tools.read.Passage]:
        return call(tools.read.search_with_context, regex, glob, lines).passages

    def open(self, uri: str, lines: tuple[int, int] | None = None) -> Excerpt:
        return _excerpt(call(tools.read.open, uri, tools.read.Span(*lines) if lines else None))

    def document(self, path: str, lines: tuple[int, int] | None = None) -> Document:
        """Gives the text of a PDF, DOCX, HTML or text file."""
        raw = call(tools.read.read_document, path, tools.read.Span(*lines) if lines else None)
        return Document(_excerpt(raw.excerpt), raw.place, raw.unread)

    def search_documents(self, regex: str, glob: str | None = None, lines: int = 0) -> tools.read.Passages:
        return call(tools.read.search_documents, regex, glob, lines)

    def find_quotes(self, name: str, question: str = "", limit: int = 3) -> tools.read.Quotes:
        """Of the passages about `name`, gives those that share the most words with `question`."""
        return call(tools.read.find_quotes, name, question, limit)

    def unread_sources(self) -> tools.read.UnreadList:
        return call(tools.read.unread_sources)

    def overview(self, glob: str = "") -> str:
        """Describes the files for a model. If there are many, it gives their folders with a count for each."""
        return call(tools.read.overview, glob)

    def guidance(self) -> str:
        """Returns the text of the repository's `AGENTS.md` files, for a model."""
        return tools.read.guidance()

    def granted_extras(self) -> tools.read.Extras:
        return tools.read.granted_extras()

    def log(self, path: str | None = None, after: str | None = None) -> tools.read.Commits:
        return call(tools.read.log, path, after)

    def show(self, commit: str, path: str | None = None, lines: tuple[int, int] | None = None) -> Excerpt:
        return _excerpt(call(tools.read.show, commit, path, tools.read.Span(*lines) if lines else None))


class Write:
    def file(self, path: str, content: str | bytes) -> None:
        call(tools.write.write_file, path, content.encode() if isinstance(content, str) else bytes(memoryview(content)))

    def text(self, path: str, text: str) -> None:
        """Like `file`, but a file that exists keeps its encoding and its line ends."""
        call(tools.write.write_text, path, text)

    def replace(self, path: str, old_text: str, new_text: str) -> None:
        call(tools.write.replace, path, old_text, new_text)

    def replace_all(self, path_or_glob: str, old_text: str, new_text: str, whole_words: bool = False) -> dict[str, int]:
        """Returns how many matches were replaced in each file."""
        files = call(tools.write.replace_all, path_or_glob, old_text, new_text, whole_words)
        return {file.path: file.count for file in files}

    def set_executable(self, path: str, executable: bool = True) -> None:
        call(tools.write.set_executable, path, executable)

    def rename(self, old_path: str, new_path: str) -> None:
        call(tools.write.rename, old_path, new_path)

    def remove(self, path: str) -> None:
        call(tools.write.remove, path)


class Execute:
    """The `exec` tool, which runs the team's commands in the sandbox."""

    def commands(self) -> list[tools.exec.Command]:
        return tools.exec.commands()

    def run(self, name: str, *args: str, seconds: float | None = None) -> Output:
        if seconds is None:
            return _output(call(tools.exec.exec, name, list(args)))
        return _output(call(tools.exec.exec_within, name, list(args), int(seconds * 1000)))


class Evaluate:
    """The `eval` tool, which inspects the subject's change and runs the checks on it."""

    def diff(self) -> str:
        return call(tools.eval.diff)

    def hunks(self) -> list[ChangedFile]:
        """Returns the same change as `diff`, as data with line numbers."""
        return [ChangedFile(file.old_path, file.new_path, file.hunks) for file in call(tools.eval.hunks)]

    def touch_points(self) -> list[Json]:
        return list(json.loads(call(tools.eval.touch_points)))

    def run_checks(self) -> list[Check]:
        checks = call(tools.eval.run_checks)
        return [Check(check.name, check.passed, json.loads(check.detail), _output(check.output)) for check in checks]


class Mcp:
    def list_tools(self) -> list[tools.mcp.Tool]:
        return tools.mcp.tools()

    def call(self, name: str, arguments: Json) -> tuple[list[Json], bool, str]:
        """Returns the result's content, whether it is an error, and its evidence URI."""
        answer = call(tools.mcp.call, name, json.dumps(arguments))
        return json.loads(answer.content), answer.is_error, answer.uri


class Agent:
    def describe(self) -> tools.agent.Description:
        return tools.agent.describe()

    def run(self, task: str) -> tools.agent.Outcome:
        """Gives the role's outside agent a task in words, and waits for it to end."""
        return call(tools.agent.run, task)


def fetch(url: str) -> tools.fetch.Page:
    return call(tools.fetch.get, url)


def deploy(name: str) -> Output:
    return _output(call(tools.deploy.deploy, name))


read, write, execute, evaluate, mcp, agent = Read(), Write(), Execute(), Evaluate(), Mcp(), Agent()
