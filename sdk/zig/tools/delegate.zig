//! Orders subtasks, and waits for their reports.

const std = @import("std");
const abi = @import("../abi.zig");
const failures = @import("../failures.zig");
const json = @import("../json.zig");
const memory = @import("../memory.zig");
const Budget = @import("../types.zig").Budget;
const Error = @import("../failures.zig").Error;
const c = abi.c;

/// A request for a new task. Most of its fields become that task's brief.
pub const Order = struct {
    job: []const u8,
    goal: []const u8,
    /// `null` is an empty object.
    input: ?json.Value = null,
    items: []const []const u8 = &.{},
    paths: []const []const u8 = &.{},
    /// These are added to the constraints that the task inherits.
    constraints: []const []const u8 = &.{},
    budget: Budget = .{},
    /// Start only once these tasks are achieved and their changes have landed. Within a `split`, "#2" names the
    /// second order.
    after: []const []const u8 = &.{},
    /// The finished task that the new one is to review.
    subject: ?[]const u8 = null,
    /// See `wit/schemas/order-options.json`. `null` is an empty object.
    options: ?json.Value = null,
};

/// A verdict as the host recorded it. `owner_job` is the job that a rejection is addressed to.
pub const Review = struct { approved: bool, owner_job: ?[]const u8, detail: json.Value };
/// What an achieved task hands to its creditor.
pub const Delivery = struct { output: json.Value, has_change: bool, review: ?Review };
pub const Outcome = union(enum) { delivery: Delivery, failure: failures.Failure };
/// How a subtask ended.
pub const Report = struct { task: []const u8, outcome: Outcome, detail: json.Value };
/// Why `wait` returned.
pub const News = union(enum) { report: Report, mail, timeout, idle };

/// Lists the jobs that this role may order, each with its schemas.
pub fn jobs() json.Value {
    return abi.get(json.Value, c.remit_role_delegate_jobs, .{});
}

/// Creates one task, and returns its id.
pub fn assign(order: Order) Error![]const u8 {
    return abi.call([]const u8, c.remit_role_delegate_assign, .{order});
}

/// Creates several tasks: either all of them, or none.
pub fn split(orders: []const Order) Error![]const []const u8 {
    return abi.call([]const []const u8, c.remit_role_delegate_split, .{orders});
}

/// Redoes a finished task on the current head, and returns the new task's id.
pub fn revise(task: []const u8, note: []const u8) Error![]const u8 {
    return abi.call([]const u8, c.remit_role_delegate_revise, .{ task, note });
}

/// Waits for a report or for mail. Returns `.idle` when no task is left to report.
pub fn wait(timeout_ms: ?u64) News {
    return abi.get(News, c.remit_role_delegate_wait, .{timeout_ms});
}

/// Cancels a task and all of its subtasks.
pub fn cancel(task: []const u8, reason: []const u8) Error!void {
    return abi.call(void, c.remit_role_delegate_cancel, .{ task, reason });
}

/// Waits for one task's delivery, and passes on its failure. Other reports are discarded, so use this only when no
/// other subtask is running.
pub fn reportOf(task: []const u8) error{TaskFailed}!Delivery {
    while (true) {
        switch (wait(null)) {
            .report => |report| if (std.mem.eql(u8, report.task, task)) switch (report.outcome) {
                .delivery => |delivery| return delivery,
                .failure => |failure| return failures.fail(failure),
            },
            .idle => return failures.fail(.{ .failed = memory.format("{s} will send no report", .{task}) }),
            .mail, .timeout => {},
        }
    }
}
