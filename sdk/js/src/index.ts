// Write a Remit role in TypeScript: a module that exports `work(brief)`, and optionally `bid(brief)`.
// Each tool is an object here. Only those in the `tools` of role.toml can be called.
export { AlreadyDone, type Brief, Failed, Failure, Impossible, Irrelevant, type Json, type Offer } from "./brief.ts";
export { Chat, type Reply, type ToolResult } from "./chat.ts";
export { Conversation, type Turn } from "./conversation.ts";
export { Refusal } from "./host.ts";
export { certainFaultIn, faultIn } from "./judging.ts";
export { type Settled, Shepherd } from "./shepherd.ts";
export type { Delivery, Envelope, Order, Report } from "./team.ts";
export { board, delegate, escalate, mail, merge, task, verdict } from "./team.ts";
export { cite, fields, Finished, type Tool } from "./toolkit.ts";
export type { ChangedFile, Check, Excerpt, Output } from "./work.ts";
export { agent, deploy, evaluate, execute, fetchPage, mcp, read, write } from "./work.ts";
