// A verifier: approves a change that passes the checks, unless it adds a debugging statement.
import { evaluate, type Json, verdict } from "remit";

const DEBUG_STATEMENTS = ["breakpoint()", "debugger;", "dbg!("];

export function work(): Json {
  const failed = evaluate.runChecks().find((check) => !check.passed);
  if (failed) return verdict.reject(`${failed.name}: ${failed.detail.faults.join("; ")}`, "the check passes");

  const added = evaluate.diff().split("\n").filter((line) => line.startsWith("+"));
  const debugLine = added.find((line) => DEBUG_STATEMENTS.some((word) => line.includes(word)));
  if (debugLine) return verdict.reject(`it leaves a debugger in: ${debugLine.slice(1).trim()}`, "that line is gone");
  return verdict.approve("the checks hold, and no debugger is left in");
}
