//! Puts a question to the owner of a decision.

const abi = @import("../abi.zig");
const Error = @import("../failures.zig").Error;
const c = abi.c;

pub const Ruling = struct { by: []const u8, choice: ?[]const u8, reason: []const u8 };

/// Asks, and waits for the ruling.
pub fn escalate(
    decision: []const u8,
    question: []const u8,
    choices: []const []const u8,
    evidence: []const []const u8,
) Error!Ruling {
    return abi.call(Ruling, c.remit_role_escalate_escalate, .{ decision, question, choices, evidence });
}
