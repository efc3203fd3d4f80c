// A verifier that requires a change to code to make a failing test pass, or to add a test that passes.
import { type Brief, type ChangedFile, evaluate, faultIn, type Json, verdict } from "remit";

const DOCUMENT = /\.(md|rst|txt|adoc)$|^docs\//;
const COMMENT = "No test shows what this change does.";

/** Comments on the first line that a file gains or, if it gains none, on the first that it loses. */
function pointAt({ path, oldPath, added, removed }: ChangedFile): void {
  if (added.length > 0) verdict.comment(path, added[0].number, COMMENT);
  else if (removed.length > 0) verdict.comment(oldPath ?? path, removed[0].number, COMMENT, true);
}

export function work(brief: Brief): Json {
  const checks = evaluate.runChecks();
  const faults = checks.flatMap((check) => faultIn(brief, check) ?? []);
  if (faults.length > 0) return verdict.reject(faults.join("; "), "the checks pass");

  const code = evaluate.hunks().filter(({ path }) => !DOCUMENT.test(path));
  if (code.length === 0) return verdict.approve("it changes only documents");
  const proof = checks.flatMap(({ detail }) => [...detail.turned_green, ...detail.added, ...detail.reproductions]);
  if (proof.length > 0) return verdict.approve(`these tests show it: ${proof.join(", ")}`);

  code.forEach(pointAt);
  const paths = code.map(({ path }) => path).join(", ");
  return verdict.reject(`no test shows what the change to ${paths} does`, "a test that fails without it");
}
