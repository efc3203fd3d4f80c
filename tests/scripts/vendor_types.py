"""Check recorded requests and streamed events against the types in the vendors' own packages.

Usage: vendor_types.py PROVIDER FILE, where FILE holds a list of {"request", "events"}.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import anthropic.types
import openai.types.chat
import openai.types.responses
from pydantic import TypeAdapter

TYPES = {
    "anthropic": (
        anthropic.types.message_create_params.MessageCreateParamsStreaming,
        anthropic.types.RawMessageStreamEvent,
    ),
    "openai": (
        openai.types.responses.response_create_params.ResponseCreateParamsStreaming,
        openai.types.responses.ResponseStreamEvent,
    ),
    "compatible": (
        openai.types.chat.completion_create_params.CompletionCreateParamsStreaming,
        openai.types.chat.ChatCompletionChunk,
    ),
}
# Not OpenAI's: the servers that send it want it back.
EXTENSIONS = {"reasoning_content"}


def settle(value):
    """Pydantic checks an iterable only as it is consumed."""
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_unset=True)
    if isinstance(value, dict):
        return {key: settle(inner) for key, inner in value.items() if key not in EXTENSIONS}
    if isinstance(value, (list, Iterator)):
        return [settle(inner) for inner in value]
    return value


def main():
    requests, events = map(TypeAdapter, TYPES[sys.argv[1]])
    exchanges = json.loads(Path(sys.argv[2]).read_text())
    for exchange in exchanges:
        # Validation drops a key that the type lacks, so an unknown one shows as a difference.
        known = settle(requests.validate_python(exchange["request"]))
        assert known == settle(exchange["request"]), (known, exchange["request"])
        for event in exchange["events"]:
            events.validate_python(event)
    print(len(exchanges))


main()
