"""A role that a model drives. The model's tools are those in role.toml."""

from pathlib import Path

from remit import Brief, Conversation, Json

# A running role can't read its own files. This line runs when the role is built, so the prompt is stored in it.
PROMPT = (Path(__file__).parent / "prompt.md").read_text(encoding="utf-8")


def work(brief: Brief) -> Json:
    return Conversation(brief, PROMPT).run()
