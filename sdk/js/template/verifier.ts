// A verifier: approves a change whose checks hold, unless it leaves a debugger behind.
import { evaluate, type Json, verdict } from "remit";

const UNWANTED = ["breakpoint()", "debugger;", "dbg!("];

export function work(): Json {
  const red = evaluate.runChecks().find((check) => !check.passed);
  if (red) return verdict.reject(`${red.name}: ${red.detail.faults.join("; ")}`, "the check passes");

  const added = evaluate.diff().split("\n").filter((line) => line.startsWith("+"));
  const left = added.find((line) => UNWANTED.some((word) => line.includes(word)));
  if (left) return verdict.reject(`it leaves a debugger in: ${left.slice(1).trim()}`, "that line is gone");
  return verdict.approve("the checks hold, and no debugger is left in");
}
