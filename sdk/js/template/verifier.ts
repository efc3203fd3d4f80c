// A verifier: approves a change that passes the checks, unless it adds a debugging statement.
import { type Brief, evaluate, faultIn, type Json, verdict } from "remit";

const DEBUG_STATEMENTS = ["breakpoint()", "debugger;", "dbg!("];

export function work(brief: Brief): Json {
  for (const check of evaluate.runChecks()) {
    const problem = faultIn(brief, check);
    if (problem) return verdict.reject(problem, "the check passes");
  }
  let found = 0;
  for (const file of evaluate.hunks()) {
    for (const { number, text } of file.added) {
      if (DEBUG_STATEMENTS.some((word) => text.includes(word))) {
        verdict.comment(file.path, number, "This starts a debugger.");
        found += 1;
      }
    }
  }
  if (found > 0) return verdict.reject("it leaves a debugger in", "those lines are gone");
  return verdict.approve("the checks hold, and no debugger is left in");
}
