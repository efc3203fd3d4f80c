// A researcher: cites the function that the ticket names.
import { type Brief, Failed, type Json, read } from "remit";

export function work(brief: Brief): Json {
  for (const [, name] of brief.goal.matchAll(/(\w+)\(/g)) {
    const hit = read.search(`\\b${name}\\s*\\(`).find(({ path }) => !path.includes("test"));
    if (!hit) continue;
    return {
      ticket_id: brief.ticketId,
      root_cause: `The ticket names ${name}, at ${hit.path}:${hit.line}.`,
      evidence_uri: read.file(hit.path, [hit.line, hit.line + 15]).uri,
      confidence: 0.5,
      severity: "medium",
    };
  }
  throw new Failed("the ticket names no function; write one like `pages()`");
}
