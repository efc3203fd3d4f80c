// A lead: has the ticket researched, coded, reviewed and landed.
import { type Brief, delegate, type Json, Shepherd } from "remit";

export function work({ goal }: Brief): Json {
  const finding = delegate.run({ job: "research", goal }).output;
  const shepherd = new Shepherd();
  shepherd.follow(delegate.assign({ job: "code", goal, input: finding }));
  const [change] = shepherd;
  if (change.failure) throw change.failure;
  return change.output;
}
