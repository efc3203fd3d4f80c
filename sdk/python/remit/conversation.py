"""Has a model do a task, through the host's model loop."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wit_world.imports import types

from .brief import Brief, Json, brief_for_host, failure_from_host
from .host import Refusal, call, tools
from .toolkit import Finished, Tool, tool_for_host


@dataclass(frozen=True)
class Turn:
    """One reply of the model, whose calls have all been run. `number` is counted from 1."""

    number: int
    text: str
    calls: list[tools.model.Call]


class Conversation:
    """Offers a model the role's tools and `extra`, and runs its calls until it delivers or gives up."""

    def __init__(self, brief: Brief, prompt: str, extra: Sequence[Tool] = ()) -> None:
        self._brief = brief
        self._prompt = prompt
        self._own_tools = {tool.name: tool for tool in extra}
        self._standard_tools: list[str] | None = None
        self._background: list[tools.model.Section] = []
        self._sections: list[tools.model.Section] = []
        self._step_in: Callable[[Turn], str | None] = lambda _: None

    def knowing(self, tag: str, what: Json) -> Conversation:
        """Adds a section to the first message, which is kept in full even when the history has to be shortened."""
        self._sections.append(tools.model.Section(tag, json.dumps(what)))
        return self

    def with_background(self, tag: str, what: Json) -> Conversation:
        """Like `knowing`, for what is the same in every task. It comes first, where a provider can cache it."""
        self._background.append(tools.model.Section(tag, json.dumps(what)))
        return self

    def with_standard_tools(self, *names: str) -> Conversation:
        """Offers only these standard tools. A name is a tool's, such as `read_file`, or one from role.toml."""
        self._standard_tools = list(names)
        return self

    def between_turns(self, step_in: Callable[[Turn], str | None]) -> Conversation:
        """Calls `step_in` after each reply that doesn't end the task. Text that it returns is told to the model."""
        self._step_in = step_in
        return self

    def run(self) -> Json:
        """Returns the task's output, or raises its failure."""
        own_tools = [tool_for_host(tool) for tool in self._own_tools.values()]
        setup = tools.model.Setup(self._prompt, self._background, self._sections, self._standard_tools, own_tools, "{}")
        with call(tools.model.Conversation.start, brief_for_host(self._brief), setup) as conversation:
            try:
                ending = self._drive(conversation)
            except Finished as finished:
                return finished.output
        if isinstance(ending, str):
            return json.loads(ending)
        raise failure_from_host(ending)

    def _drive(self, conversation: tools.model.Conversation) -> str | types.Failure:
        while True:
            step = call(conversation.next)
            if isinstance(step, tools.model.Step_Ended):
                return step.value.value
            if isinstance(step, tools.model.Step_OwnCall):
                call(conversation.answer, *self._answer(step.value))
            elif text := self._step_in(Turn(step.value.number, step.value.text, step.value.calls)):
                call(conversation.say, text)

    def _answer(self, own_call: tools.model.Call) -> tuple[str, bool]:
        """Returns what the model is shown, and whether that is an error."""
        try:
            result = self._own_tools[own_call.name].run(json.loads(own_call.arguments))
        except Refusal as refusal:
            return str(refusal), True
        return "done" if result is None else str(result), False
