//! Runs the outside coding agent that the team file gives this role.

const abi = @import("../abi.zig");
const CommandOutput = @import("../types.zig").CommandOutput;
const Error = @import("../failures.zig").Error;
const c = abi.c;

/// `keeps_edits` says whether the role holds `write`. If not, all that the agent writes is lost.
pub const Description = struct { name: []const u8, keeps_edits: bool };

pub const Outcome = struct {
    /// What the program printed. Its exit code proves nothing about its work.
    output: CommandOutput,
    /// Its account of its work.
    answer: []const u8,
    /// Whether the draft now differs from what the task started on.
    has_change: bool,
    /// Whether this run of the agent changed the draft.
    has_edited: bool,
    /// What the host kept from it or refused it, a sentence each.
    withheld: []const []const u8,
    /// Why the host stopped it, if it did.
    stopped: ?[]const u8,
};

pub fn describe() Description {
    return abi.get(Description, c.remit_role_agent_describe, .{});
}

/// Gives the agent a task in words, and waits for it to end.
pub fn run(task: []const u8) Error!Outcome {
    return abi.call(Outcome, c.remit_role_agent_run, .{task});
}
