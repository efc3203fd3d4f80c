// A lead: orders research and then a change, and takes the change through review until it lands.
import { type Brief, delegate, type Json, Shepherd } from "remit";

export function work({ goal }: Brief): Json {
  const finding = delegate.run({ job: "research", goal }).output;
  // The shepherd orders reviews, sends a rejected change back, and asks for an approved one to land.
  const shepherd = new Shepherd();
  shepherd.follow(delegate.assign({ job: "code", goal, input: finding }));
  // Iterating waits until a followed change has landed or failed.
  const [change] = shepherd;
  if (change.failure) throw change.failure;
  return change.output;
}
