// A verifier that requires a change to code to make a failing test pass, or to add a test that passes.
import { type Brief, evaluate, type Json, verdict } from "remit";

const DOCUMENT = /\.(md|rst|txt|adoc)$|^docs\//;

export function work({ context }: Brief): Json {
  const checks = evaluate.runChecks();
  const faults = checks.flatMap((check) => check.detail.faults);
  if (faults.length > 0) return verdict.reject(faults.join("; "), "the checks pass");

  const code = context.subject.paths.filter((path: string) => !DOCUMENT.test(path));
  if (code.length === 0) return verdict.approve("it changes only documents");
  const proof = checks.flatMap(({ detail }) => [...detail.turned_green, ...detail.added, ...detail.reproductions]);
  if (proof.length > 0) return verdict.approve(`these tests show it: ${proof.join(", ")}`);
  return verdict.reject(`no test shows what the change to ${code.join(", ")} does`, "a test that fails without it");
}
