// A role for a job of your own. `job.ts` has the types of its input and output.
import type { Brief } from "remit";

import { type Input, type Output, sampleOutput } from "./job.ts";

export function work(brief: Brief): Output {
  return run(brief.input);
}

function run(_input: Input): Output {
  // Do the work here, and return its output in place of the sample.
  return sampleOutput();
}
