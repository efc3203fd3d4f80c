//! Calls about the role's own task. Every role may make them.

const abi = @import("../abi.zig");
const json = @import("../json.zig");
const Budget = @import("../types.zig").Budget;
const Error = @import("../failures.zig").Error;
const c = abi.c;

/// Reports what the role is doing now.
pub fn progress(note: []const u8) void {
    abi.get(void, c.remit_role_task_progress, .{note});
}

/// What is left of this task's budget.
pub fn remaining() Budget {
    return abi.get(Budget, c.remit_role_task_remaining, .{});
}

/// Checks whether an output would be accepted, without delivering it.
pub fn checkOutput(output: anytype) Error!void {
    return abi.call(void, c.remit_role_task_check_output, .{json.stringify(output)});
}

/// The short name, such as `E7`, by which this role's model sees and cites a piece of evidence.
pub fn cite(uri: []const u8) []const u8 {
    return abi.get([]const u8, c.remit_role_task_cite, .{uri});
}
