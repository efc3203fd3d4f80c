//! Approves or rejects the subject. `Brief.approve` and `Brief.reject` also make the task's output.

const abi = @import("../abi.zig");
const Error = @import("../failures.zig").Error;
const c = abi.c;

/// Attaches a comment on one line to the verdict that this task gives next. With `on_base`, `line` is the line's
/// number before the change.
pub fn comment(path: []const u8, line: u32, text: []const u8, on_base: bool) Error!void {
    return abi.call(void, c.remit_role_verdict_comment, .{ path, line, text, on_base });
}

pub fn approve(reason: []const u8) Error!void {
    return abi.call(void, c.remit_role_verdict_approve, .{reason});
}

/// `decision` is a key of the team's `[decides]` table. The rejection goes to the owner of that decision.
pub fn reject(decision: []const u8, failing_check: []const u8, what_would_settle_it: []const u8) Error!void {
    return abi.call(void, c.remit_role_verdict_reject, .{ decision, failing_check, what_would_settle_it });
}
