//! Write a Remit role in Zig: define `pub fn work(brief: remit.Brief) !Output` in role.zig.
//!
//! Each tool is a namespace. A role may call those that its role.toml lists. An instance serves one task, so nothing
//! has to be freed.

const failures = @import("failures.zig");
const memory = @import("memory.zig");
const types = @import("types.zig");

pub const agent = @import("tools/agent.zig");
pub const board = @import("tools/board.zig");
pub const delegate = @import("tools/delegate.zig");
pub const deploy = @import("tools/deploy.zig");
pub const escalate = @import("tools/escalate.zig");
pub const eval = @import("tools/eval.zig");
pub const exec = @import("tools/exec.zig");
pub const fetch = @import("tools/fetch.zig");
pub const mail = @import("tools/mail.zig");
pub const mcp = @import("tools/mcp.zig");
pub const merge = @import("tools/merge.zig");
pub const model = @import("tools/model.zig");
pub const read = @import("tools/read.zig");
pub const task = @import("tools/task.zig");
pub const verdict = @import("tools/verdict.zig");
pub const write = @import("tools/write.zig");

pub const Bid = types.Bid;
pub const Brief = @import("Brief.zig");
pub const Budget = types.Budget;
pub const CommandOutput = types.CommandOutput;

pub const Conversation = @import("Conversation.zig");
pub const Section = Conversation.Section;
pub const Step = Conversation.Step;
pub const Tool = Conversation.Tool;
pub const Turn = Conversation.Turn;

pub const Error = failures.Error;
pub const Failure = failures.Failure;
pub const Refusal = failures.Refusal;
pub const fail = failures.fail;
pub const lastFailure = failures.lastFailure;
pub const lastRefusal = failures.lastRefusal;

pub const json = @import("json.zig");
pub const Json = json.Value;

pub const arena = memory.arena;
pub const format = memory.format;

/// The build calls this. A role has no need to.
pub const exportRole = @import("exports.zig").exportRole;
