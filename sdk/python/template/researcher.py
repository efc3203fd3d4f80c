"""A researcher: cites the function that the ticket names."""

import re

from remit import Brief, Failed, Json, read


def work(brief: Brief) -> Json:
    for name in re.findall(r"(\w+)\(", brief.goal):
        for hit in read.search(rf"\b{name}\s*\("):
            if "test" not in hit.path:
                return {
                    "ticket_id": brief.ticket_id,
                    "root_cause": f"The ticket names {name}, at {hit.path}:{hit.line}.",
                    "evidence_uri": read.file(hit.path, (hit.line, hit.line + 15)).uri,
                    "confidence": 0.5,
                    "severity": "medium",
                }
    raise Failed("the ticket names no function; write one like `pages()`")
