// What a role is given, and the ways in which it ends without a delivery.
import type * as types from "remit:role/types@0.1.0";

/** Its shape is a schema's affair, which the host checks. */
export type Json = ReturnType<typeof JSON.parse>;

/** See `brief` in `wit/role.wit`, and `wit/schemas/context.json`. */
export interface Brief extends Omit<types.Brief, "input" | "returns" | "config" | "context"> {
  input: Json;
  returns: Json;
  config: Json;
  context: Json;
  ticketId: string;
  /** Whether this task is to rule on `context.question`, and not to do the role's usual work. */
  isRuling: boolean;
}

/** Expected tokens for one attempt, and the chance that it succeeds. */
export interface Offer {
  cost: number;
  confidence: number;
}

/** Throw one of these from `work` to end the task, or from `bid` to decline it. */
export class Failure extends Error {
  readonly tag: types.Failure["tag"] = "failed";
}

/** This attempt could not do it; another may. */
export class Failed extends Failure {}

/** Nobody could do it as asked. */
export class Impossible extends Failure {
  override readonly tag = "impossible";
}

/** It is no longer wanted. */
export class Irrelevant extends Failure {
  override readonly tag = "irrelevant";
}

/** Nothing needs to change. The host checks that. */
export class AlreadyDone extends Failure {
  override readonly tag = "already-done";
}

export const FAILURES = { failed: Failed, impossible: Impossible, irrelevant: Irrelevant, "already-done": AlreadyDone };
