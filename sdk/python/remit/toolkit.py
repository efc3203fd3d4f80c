"""Tools as a model sees them, and the short names by which it cites evidence."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .brief import Json

SHARED = json.loads((Path(__file__).parent / "toolkit.json").read_text(encoding="utf-8"))
TEXTS: dict[str, str] = SHARED["texts"]

_names: dict[str, str] = {}


class Finished(Exception):
    """Raise this from a tool to end the task with an output."""

    def __init__(self, output: Json) -> None:
        super().__init__()
        self.output = output


@dataclass
class Tool:
    """A tool for a model. `run` takes its arguments and returns what it is shown. A `Refusal` is shown as an error."""

    name: str
    about: str
    parameters: Json
    run: Callable[[Json], object]


def fields(*given: Sequence[str]) -> Json:
    """Builds a schema from names, types and descriptions. `name?` is optional, `type[]` a list, `evidence` a type."""

    def schema(kind: str) -> Json:
        if kind.endswith("[]"):
            return {"type": "array", "items": schema(kind[:-2])}
        return {"type": "string", "format": "evidence-uri"} if kind == "evidence" else {"type": kind}

    properties = {name.rstrip("?"): {**schema(kind), "description": about} for name, kind, about in given}
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name, _, _ in given if name in properties],
    }


def standard(name: str, run: Callable[[Json], object]) -> Tool:
    return Tool(name, SHARED["tools"][name]["about"], fields(*SHARED["tools"][name]["fields"]), run)


def cite(uri: str) -> str:
    """Returns the short name, such as `E7`, by which a model sees and cites a piece of evidence."""
    return _names.setdefault(uri, f"E{len(_names) + 1}")


def _change_strings(value: Json, change: Callable[[str, str], str], key: str = "") -> Json:
    if isinstance(value, dict):
        return {name: _change_strings(inner, change, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_change_strings(inner, change, key) for inner in value]
    return change(key, value) if isinstance(value, str) else value


def shorten(value: Json) -> Json:
    return _change_strings(value, lambda _, text: cite(text) if text.startswith("evidence://") else text)


def expand(value: Json, keys: set[str]) -> Json:
    uris = {name: uri for uri, name in _names.items()}
    return _change_strings(value, lambda key, text: uris.get(text.strip("[] "), text) if key in keys else text)


def ask_for_names(schema: Json, keys: set[str], key: str = "") -> Json:
    """Rewrites a schema to ask for short names instead of URIs, and adds each affected key to `keys`."""
    if isinstance(schema, list):
        return [ask_for_names(inner, keys, key) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("format") == "evidence-uri":
        keys.add(key)
        return {"type": "string", "description": TEXTS["evidence"]}
    return {name: ask_for_names(inner, keys, key if name == "items" else name) for name, inner in schema.items()}


def head_and_tail(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 3]}\n[… {len(text) - limit} characters left out …]\n{text[-(limit * 2 // 3) :]}"
