//! Runs the commands that the team file names, in the sandbox.

const abi = @import("../abi.zig");
const CommandOutput = @import("../types.zig").CommandOutput;
const Error = @import("../failures.zig").Error;
const c = abi.c;

pub const Command = struct { name: []const u8, about: []const u8, takes_args: bool };

/// Lists the commands that this role may run.
pub fn commands() []const Command {
    return abi.get([]const Command, c.remit_role_exec_commands, .{});
}

/// Runs a command. No shell interprets the arguments.
pub fn exec(name: []const u8, args: []const []const u8) Error!CommandOutput {
    return abi.call(CommandOutput, c.remit_role_exec_exec, .{ name, args });
}

/// Like `exec`, but stops the command after `timeout_ms`, if that is sooner than its own limit.
pub fn execWithin(name: []const u8, args: []const []const u8, timeout_ms: u64) Error!CommandOutput {
    return abi.call(CommandOutput, c.remit_role_exec_exec_within, .{ name, args, timeout_ms });
}
