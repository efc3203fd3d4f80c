"""Turns a brief into the first message to a model."""

import json

from .brief import Brief, Json
from .toolkit import SHARED, TEXTS, shorten

# A shorter text costs little more than a reference to it would.
SHORTEST_REPEAT = 30
# How many texts a later one is compared with.
MAX_REMEMBERED = 200


def section(tag: str, value: Json) -> str:
    text = value if isinstance(value, str) else json.dumps(shorten(value), indent=2, ensure_ascii=False)
    return f"<{tag}>\n{text}\n</{tag}>\n\n" if value else ""


def _without_repeated_prose(value: Json, said: list[str], key: str = "") -> Json:
    """Replaces each long text that is in `said` by a reference to it, and adds the others to `said`."""
    if isinstance(value, dict):
        return {name: _without_repeated_prose(inner, said, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_without_repeated_prose(inner, said, key) for inner in value]
    if not isinstance(value, str) or len(value) < SHORTEST_REPEAT or key not in SHARED["prose"]:
        return value
    if any(value in earlier for earlier in said):
        return TEXTS["said_above"]
    shorter = value
    for earlier in said:
        shorter = shorter.replace(earlier, TEXTS["said_above"])
    if len(said) < MAX_REMEMBERED:
        said.append(value)
    return shorter


def _without_repeated_records(brief: Brief) -> Json:
    """The context, less the records that the message has elsewhere."""
    context = brief.context
    repeats = [("goal", context["ticket"]), ("output", brief.input), ("constraints", brief.constraints)]
    subject = {key: value for key, value in context.get("subject", {}).items() if (key, value) not in repeats}
    latest = context.get("revision", {}).get("rejection")
    rejections = [rejection for rejection in context.get("rejections", []) if rejection != latest]
    return {**context, "subject": subject, "rejections": rejections}


def opening_message(brief: Brief) -> str:
    context = _without_repeated_records(brief)
    said = [text for text in (brief.goal, context["ticket"]) if len(text) >= SHORTEST_REPEAT]
    sections = {
        "task": brief.goal,
        "users_ticket": context["ticket"] if context["ticket"] != brief.goal else None,
        "constraints_that_bind_you": "\n".join(brief.constraints),
        "items_to_cover_each_exactly_once": brief.items,
        "only_paths_you_may_change": brief.paths,
        "handed_to_you": _without_repeated_prose(brief.input, said),
        "acceptance_checks_before_any_work": context.get("checks"),
        **{tag: _without_repeated_prose(context.get(key), said) for key, tag in SHARED["context"]},
        "reproduction": context.get("reproduction") and TEXTS["reproduction"],
    }
    return "".join(section(tag, value) for tag, value in sections.items())
