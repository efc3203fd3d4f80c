"""A role that a model drives. The model's tools are those in role.toml."""

from pathlib import Path

from remit import Brief, Conversation, Json

# A role has no files of its own as it runs, so this is read as it is built.
PROMPT = (Path(__file__).parent / "prompt.md").read_text(encoding="utf-8")


def work(brief: Brief) -> Json:
    return Conversation(brief, PROMPT).run()
