// Write a Remit role in TypeScript: a module that exports `work(brief)`, and optionally `bid(brief)`.
// Each tool is an object here. Only those in the `tools` of role.toml can be called.
export { AlreadyDone, type Brief, Failed, Failure, Impossible, Irrelevant, type Json, type Offer } from "./brief.ts";
export { Conversation } from "./conversation.ts";
export { Refusal } from "./host.ts";
export { type Settled, Shepherd } from "./shepherd.ts";
export { board, delegate, type Delivery, escalate, mail, merge, type Order, type Report, task, verdict } from "./team.ts";
export { cite, fields, Finished, type Tool } from "./toolkit.ts";
export { agent, type Check, deploy, evaluate, type Excerpt, execute, fetchPage, mcp, type Output, read, write } from "./work.ts";
