// The brief that a role is given, and the failures with which it can end a task.
import type * as types from "remit:role/types@0.1.0";

/** Any JSON value. The host checks its shape against a schema. */
export type Json = ReturnType<typeof JSON.parse>;

/** What a role is told about its task. See `brief` in `wit/role.wit`, and `wit/schemas/context.json`. */
export interface Brief extends Omit<types.Brief, "input" | "returns" | "config" | "context"> {
  input: Json;
  returns: Json;
  config: Json;
  context: Json;
  ticketId: string;
  /** Whether this task is to rule on `context.question`, instead of doing the role's usual work. */
  isRuling: boolean;
  /** Whether the subject delivered a change, and not only an output. */
  judgesAChange: boolean;
}

/** A bid: the expected tokens for one attempt, and its chance of success from 0 to 1. */
export interface Offer {
  cost: number;
  confidence: number;
}

/** Throw one of these from `work` to end the task, or from `bid` to decline it. */
export class Failure extends Error {
  readonly tag: types.Failure["tag"] = "failed";
}

/** This attempt could not do the task, but another attempt might. */
export class Failed extends Failure {}

/** The task can't be done as asked, so it is not tried again. */
export class Impossible extends Failure {
  override readonly tag = "impossible";
}

/** The task is no longer worth doing. */
export class Irrelevant extends Failure {
  override readonly tag = "irrelevant";
}

/** Nothing needs to change. The host runs the checks before it accepts this. */
export class AlreadyDone extends Failure {
  override readonly tag = "already-done";
}

const FAILURES = { failed: Failed, impossible: Impossible, irrelevant: Irrelevant, "already-done": AlreadyDone };

export const failureFromHost = ({ tag, val }: types.Failure): Failure => new FAILURES[tag](val);

/** Like `JSON.stringify`, but `undefined` gives `null`. */
export const jsonText = (value: Json): string => JSON.stringify(value ?? null);

export function briefFromHost(raw: types.Brief): Brief {
  const context = JSON.parse(raw.context);
  return {
    ...raw,
    input: JSON.parse(raw.input),
    returns: JSON.parse(raw.returns),
    config: JSON.parse(raw.config),
    context,
    ticketId: context.ticket_id,
    isRuling: "question" in context,
    judgesAChange: context.subject?.paths?.length > 0,
  };
}

export function briefForHost(brief: Brief): types.Brief {
  return {
    ...brief,
    input: jsonText(brief.input),
    returns: jsonText(brief.returns),
    config: jsonText(brief.config),
    context: jsonText(brief.context),
  };
}
