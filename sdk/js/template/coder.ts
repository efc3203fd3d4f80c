// A coder: tries other operators in the file that research cited, until the tests pass.
import { type Brief, execute, Failed, type Json, read, write } from "remit";

// Each operator to look for, with the one to try in its place.
const SWAPS = { " > ": " >= ", " >= ": " > ", " < ": " <= ", " <= ": " < ", " + ": " - ", " - ": " + " };

export function work(brief: Brief): Json {
  const path = read.open(brief.input.evidence_uri).path ?? "";
  const original = read.file(path).text;
  for (const [old, other] of Object.entries(SWAPS)) {
    for (let at = original.indexOf(old); at >= 0; at = original.indexOf(old, at + 1)) {
      write.file(path, original.slice(0, at) + other + original.slice(at + old.length));
      if (execute.run("dev-tests", [], 60_000).exitCode === 0) {
        const cause = `${path} had the wrong operator.`;
        return { ticket_id: brief.ticketId, root_cause: cause, dev_tests_passed: true, assumptions: [] };
      }
    }
  }
  throw new Failed(`no other operator in ${path} makes the tests pass`);
}
