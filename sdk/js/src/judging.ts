// Says whether a check's result is a reason to reject the subject.
import type { Brief } from "./brief.ts";
import type { Check } from "./work.ts";

/**
 * Returns the reason to reject the subject over this check's result, if there is one.
 *
 * A change that covers the whole ticket must leave none of the ticket's tests failing. A change that covers only one
 * part may leave some for the other parts. One that is plainly about something else may leave the tests that were red
 * on the base, and the host then asks a person.
 */
export function faultIn(brief: Brief, check: Check): string | undefined {
  const { unopened, added, turned_green: turnedGreen } = check.detail;
  const paths: string[] = brief.context.subject?.paths ?? [];
  const isUnopened = paths.every((path) => unopened?.includes(path));
  const onlyAddsTests = added?.length > 0 && !turnedGreen?.length;
  return faultAmong(brief, check, isUnopened || onlyAddsTests ? "must_turn_green" : "still_red");
}

/** Like `faultIn`, for a verifier that can judge by itself whether an old red test bears on the ticket. */
export function certainFaultIn(brief: Brief, check: Check): string | undefined {
  return faultAmong(brief, check, "must_turn_green");
}

/** `key` names the list of red tests that count against a change for the whole ticket. */
function faultAmong({ context }: Brief, { name, passed, detail }: Check, key: string): string | undefined {
  if (!passed) return `\`${name}\`: ${(detail.faults ?? []).join("; ")}`;
  const isWholeTicket = context.subject?.goal === context.ticket && !context.subject.reproduction;
  // A run under earlier rules has no `must_turn_green`.
  const red: string[] = detail[key] ?? detail.still_red ?? [];
  return isWholeTicket && red.length > 0 ? `\`${name}\`: these still fail: ${red.join(", ")}` : undefined;
}
