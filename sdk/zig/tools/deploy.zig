//! Runs one of the team's deploy commands.

const abi = @import("../abi.zig");
const CommandOutput = @import("../types.zig").CommandOutput;
const Error = @import("../failures.zig").Error;
const c = abi.c;

/// A change must have been approved and landed, and the checks must pass on the head.
pub fn deploy(name: []const u8) Error!CommandOutput {
    return abi.call(CommandOutput, c.remit_role_deploy_deploy, .{name});
}
