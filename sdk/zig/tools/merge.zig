//! Asks the host to land a task's change.

const abi = @import("../abi.zig");
const json = @import("../json.zig");
const Error = @import("../failures.zig").Error;
const c = abi.c;

pub const Landing = union(enum) {
    landed: []const u8,
    /// If `check` is `touch-points`, order another review. Otherwise, revise the task.
    refused: struct { check: []const u8, detail: json.Value },
};

/// Lands the change of a task below the caller, and waits for the gate's answer.
pub fn land(task: []const u8) Error!Landing {
    return abi.call(Landing, c.remit_role_merge_land, .{task});
}
