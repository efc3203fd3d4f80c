//! The root of a role's build. It joins the author's role.zig to the SDK.

const std = @import("std");
const remit = @import("remit");
const role = @import("role");

pub const std_options: std.Options = if (@hasDecl(role, "std_options")) role.std_options else .{};
pub const panic = std.debug.FullPanic(printAndTrap);

/// The host reports what a role printed before it trapped, and adds the backtrace.
fn printAndTrap(message: []const u8, _: ?usize) noreturn {
    std.debug.print("panic: {s}\n", .{message});
    @trap();
}

comptime {
    remit.exportRole(role);
}
