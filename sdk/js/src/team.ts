// The tools for working with the rest of the team. docs/tools.md describes each.
import * as hostBoard from "remit:role/board@0.1.0";
import * as hostDelegate from "remit:role/delegate@0.1.0";
import * as hostEscalate from "remit:role/escalate@0.1.0";
import * as hostMail from "remit:role/mail@0.1.0";
import * as hostMerge from "remit:role/merge@0.1.0";
import * as hostTask from "remit:role/task@0.1.0";
import * as hostVerdict from "remit:role/verdict@0.1.0";

import { type Brief, briefForHost, Failed, Failure, failureFromHost, type Json, jsonText } from "./brief.ts";
import { call, whole } from "./host.ts";

export interface Order {
  job: string;
  goal: string;
  input?: Json;
  items?: string[];
  paths?: string[];
  constraints?: string[];
  seconds?: number;
  tokens?: number;
  after?: string[];
  subject?: string;
  options?: Json;
}

export interface Delivery {
  output: Json;
  hasChange: boolean;
  /** The host's record of the task's verdict, if it gave one. */
  review?: Json;
}

export interface Report {
  task: string;
  outcome: Delivery | Failure;
  detail: Json;
}

export type Envelope = Omit<hostMail.Envelope, "payload"> & { payload: Json };

function rawOrder(order: Order): hostDelegate.Order {
  const { input = {}, items = [], paths = [], constraints = [], after = [] } = order;
  const budget = { seconds: whole(order.seconds), tokens: whole(order.tokens) };
  const options = jsonText(order.options);
  return { ...order, input: jsonText(input), items, paths, constraints, after, budget, options };
}

function delivery({ output, hasChange, review }: hostDelegate.Delivery): Delivery {
  return { output: JSON.parse(output), hasChange, review: review && JSON.parse(review.detail) };
}

function report({ task, outcome, detail }: hostDelegate.Report): Report {
  const ending = outcome.tag === "ok" ? delivery(outcome.val) : failureFromHost(outcome.val);
  return { task, outcome: ending, detail: JSON.parse(detail) };
}

export const task = {
  progress: (note: string): void => hostTask.progress(note),
  remaining: (): hostTask.Budget => hostTask.remaining(),
  checkOutput: (output: Json): void => call("task", () => hostTask.checkOutput(jsonText(output))),
  /** Puts a brief into words, as a `Conversation` tells it to a model. */
  inWords: (brief: Brief): string => hostTask.inWords(briefForHost(brief)),
};

/** Approves or rejects the subject. Either call returns an output that the verifier can return from `work`. */
export const verdict = {
  /** Attaches a comment to the verdict that follows. With `onBase`, `line` is a number from before the change. */
  comment(path: string, line: number, text: string, onBase = false): void {
    call("verdict", () => hostVerdict.comment(path, line, text, onBase));
  },
  approve(reason: string): Json {
    call("verdict", () => hostVerdict.approve(reason));
    return { verdict: "approved", reason };
  },
  reject(failingCheck: string, whatWouldSettleIt: string, decision = "acceptance"): Json {
    call("verdict", () => hostVerdict.reject(decision, failingCheck, whatWouldSettleIt));
    return { verdict: "rejected", decision, failing_check: failingCheck, what_would_settle_it: whatWouldSettleIt };
  },
};

export const merge = {
  land(task: string): { commit: string } | { check: string; reason: string } {
    const landing = call("merge", () => hostMerge.land(task));
    if (landing.tag === "landed") return { commit: landing.val };
    return { ...JSON.parse(landing.val.detail), check: landing.val.check };
  },
};

export const delegate = {
  jobs: (): Json => JSON.parse(call("delegate", () => hostDelegate.jobs())),
  assign: (order: Order): string => call("delegate", () => hostDelegate.assign(rawOrder(order))),
  split: (orders: Order[]): string[] => call("delegate", () => hostDelegate.split(orders.map(rawOrder))),
  revise: (task: string, note: string): string => call("delegate", () => hostDelegate.revise(task, note)),
  cancel: (task: string, reason: string): void => call("delegate", () => hostDelegate.cancel(task, reason)),
  wait(millis?: number): Report | "mail" | "timeout" | "idle" {
    const news = call("delegate", () => hostDelegate.wait(whole(millis)));
    return news.tag === "report" ? report(news.val) : news.tag;
  },
  /** Orders one task and waits for it. Use this only when no other subtask is running. Throws its failure. */
  run(order: Order): Delivery {
    const ordered = delegate.assign(order);
    for (let news = delegate.wait(); news !== "idle"; news = delegate.wait()) {
      if (typeof news === "string" || news.task !== ordered) continue;
      if (news.outcome instanceof Failure) throw news.outcome;
      return news.outcome;
    }
    throw new Failed(`${ordered} will send no report`);
  },
};

export const mail = {
  request: (to: string, topic: string, payload: Json): string =>
    call("mail", () => hostMail.request(to, topic, jsonText(payload))),
  respond: (replyTo: string, payload: Json): string => call("mail", () => hostMail.respond(replyTo, jsonText(payload))),
  broadcast: (topic: string, payload: Json): string => call("mail", () => hostMail.broadcast(topic, jsonText(payload))),
  receive(millis?: number): Envelope | undefined {
    const envelope = call("mail", () => hostMail.receive(whole(millis)));
    return envelope && { ...envelope, payload: JSON.parse(envelope.payload) };
  },
};

export const board = {
  plan: (): Json => JSON.parse(call("board", () => hostBoard.plan())),
  claim: (item: string): boolean => call("board", () => hostBoard.claim(item)),
};

export function escalate(
  decision: string,
  question: string,
  choices: string[] = [],
  evidence: string[] = [],
): hostEscalate.Ruling {
  return call("escalate", () => hostEscalate.escalate(decision, question, choices, evidence));
}
