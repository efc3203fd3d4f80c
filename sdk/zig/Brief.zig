//! What a role is told about its task, with its JSON parsed.

const std = @import("std");
const abi = @import("abi.zig");
const json = @import("json.zig");
const judging = @import("judging.zig");
const types = @import("types.zig");

const Brief = @This();
const Raw = abi.c.remit_role_types_brief_t;

id: []const u8,
/// The kind of work, as the team file names it.
job: []const u8,
/// The task that ordered this one. A run's first task has none.
creditor: ?[]const u8,
/// The finished task that this one is to review, if any.
subject: ?[]const u8,
goal: []const u8,
input: json.Value,
/// The items that this task must cover.
items: []const []const u8,
/// The paths that this task may change, as globs. Empty means any that the role's grant allows.
paths: []const []const u8,
constraints: []const []const u8,
/// The JSON Schema that the output must meet.
returns: json.Value,
budget: types.Budget,
/// The role's own settings from the team file.
config: json.Value,
/// What the host adds. See `wit/schemas/context.json`.
context: json.Value,

pub const approve = judging.approve;
pub const reject = judging.reject;
pub const judgesAChange = judging.judgesAChange;
pub const faultIn = judging.faultIn;
pub const certainFaultIn = judging.certainFaultIn;

/// Makes an offer. `cost` and `confidence` in the role's `config` override the arguments.
pub fn offer(brief: Brief, cost: f64, confidence: f64) types.Bid {
    return .{ .offer = .{
        .cost = json.number(brief.config, "cost") orelse cost,
        .confidence = json.number(brief.config, "confidence") orelse confidence,
    } };
}

/// The id of the ticket that the run is working on.
pub fn ticketId(brief: Brief) []const u8 {
    return json.text(brief.context, "ticket_id");
}

/// Whether this task is to rule on `context.question`, instead of doing the role's usual work.
pub fn isRuling(brief: Brief) bool {
    return json.get(brief.context, "question") != .null;
}

/// The brief in words, as a `Conversation` tells it to a model.
pub fn inWords(brief: Brief) []const u8 {
    return abi.get([]const u8, abi.c.remit_role_task_in_words, .{brief.toHost()});
}

var received: Raw = undefined;

/// For the SDK: converts the brief that the host has passed to an export.
pub fn receive(raw: *const Raw) Brief {
    received = raw.*;
    return abi.lift(Brief, received);
}

/// For the SDK: converts a brief back. JSON that the role hasn't changed keeps the host's own text, because
/// `std.json` would write `1.0` as `1`, and a model is to see the same words whatever its role's language.
pub fn toHost(brief: Brief) Raw {
    var raw = abi.lower(Raw, brief);
    inline for (.{ "input", "returns", "config", "context" }) |name| {
        const if_unchanged = json.stringify(abi.lift(json.Value, @field(received, name)));
        const is_unchanged = std.mem.eql(u8, if_unchanged, abi.lift([]const u8, @field(raw, name)));
        if (is_unchanged) @field(raw, name) = @field(received, name);
    }
    return raw;
}
