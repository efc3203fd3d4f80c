"""The generated bindings of the tools that this role has, and stand-ins for the rest."""

import importlib
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from componentize_py_types import Err

from .arguments import check_arguments

P = ParamSpec("P")
T = TypeVar("T")


class Refusal(Exception):
    """A tool refused a call. `code` is an `error-code` from the WIT, such as `denied` or `not-found`."""

    def __init__(self, message: str, code: str = "invalid", detail: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.detail = detail


def call(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    try:
        check_arguments(function, args)
    except OverflowError as error:
        # The number may be a model's, so treat it as the host treats any other line that doesn't exist.
        raise Refusal(str(error)) from None
    try:
        return function(*args, **kwargs)
    except Err as error:
        code = error.value.code.name.lower().replace("_", "-")
        raise Refusal(error.value.message, code, json.loads(error.value.detail)) from None


class _Missing:
    def __init__(self, tool: str) -> None:
        self._tool = tool

    def __getattr__(self, name: str) -> Any:
        raise RuntimeError(f"this role has no tool `{self._tool}`; add it to `tools` in role.toml")


def _load(tool: str) -> Any:
    try:
        return importlib.import_module(f"wit_world.imports.{tool}")
    except ImportError:
        return _Missing(tool)


if TYPE_CHECKING:
    from wit_world import imports as tools
    from wit_world.imports import (  # noqa: F401
        agent,
        board,
        delegate,
        deploy,
        escalate,
        eval,
        exec,
        fetch,
        mail,
        mcp,
        merge,
        model,
        read,
        task,
        verdict,
        write,
    )  # fmt: skip
else:
    _NAMES = "agent board delegate deploy escalate eval exec fetch mail mcp merge model read task verdict write"
    tools = type("Tools", (), {name: _load(name) for name in _NAMES.split()})

__all__ = ["Refusal", "call", "tools"]
