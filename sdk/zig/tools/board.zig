//! Shows the run's plan, and claims items that were not assigned beforehand.

const abi = @import("../abi.zig");
const json = @import("../json.zig");
const Error = @import("../failures.zig").Error;
const c = abi.c;

/// Lists every task, with the role that has it, its state, and what it is waiting for.
pub fn plan() json.Value {
    return abi.get(json.Value, c.remit_role_board_plan, .{});
}

/// Claims an item. Only one task's claim returns true.
pub fn claim(item: []const u8) Error!bool {
    return abi.call(bool, c.remit_role_board_claim, .{item});
}
