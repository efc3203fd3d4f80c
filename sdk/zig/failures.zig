//! Refusals and failures. A Zig error carries no data, so the latest of each is kept here.

const json = @import("json.zig");
const memory = @import("memory.zig");

/// The ways in which the host can refuse a call. `lastRefusal` says more.
pub const Error = error{ Denied, NotFound, Invalid, Conflict, TooLarge, Exhausted, Unavailable };

pub const Refusal = struct {
    code: enum { denied, not_found, invalid, conflict, too_large, exhausted, unavailable },
    message: []const u8,
    detail: json.Value,

    fn toError(refusal: Refusal) Error {
        return switch (refusal.code) {
            .denied => error.Denied,
            .not_found => error.NotFound,
            .invalid => error.Invalid,
            .conflict => error.Conflict,
            .too_large => error.TooLarge,
            .exhausted => error.Exhausted,
            .unavailable => error.Unavailable,
        };
    }
};

/// The ways for a task to end without an output, each with a reason.
pub const Failure = union(enum) {
    already_done: []const u8,
    impossible: []const u8,
    irrelevant: []const u8,
    failed: []const u8,

    /// The reason, whichever kind of failure this is.
    pub fn reason(failure: Failure) []const u8 {
        return switch (failure) {
            inline else => |text| text,
        };
    }
};

var last_refusal: ?Refusal = null;
var last_failure: Failure = .{ .failed = "it gave no reason" };

/// The refusal behind the latest `Error` that a tool returned.
pub fn lastRefusal() Refusal {
    return last_refusal orelse .{ .code = .invalid, .message = "no call has been refused", .detail = .null };
}

/// The failure behind the latest `error.TaskFailed`.
pub fn lastFailure() Failure {
    return last_failure;
}

/// Gives the error that ends the task with this failure: `return remit.fail(.{ .impossible = "why" });`.
pub fn fail(failure: Failure) error{TaskFailed} {
    // The reason may be in a buffer on the caller's stack, which is about to unwind.
    last_failure = switch (failure) {
        inline else => |text, kind| @unionInit(Failure, @tagName(kind), memory.format("{s}", .{text})),
    };
    return error.TaskFailed;
}

/// Keeps a refusal for `lastRefusal`, and gives its error.
pub fn refuse(refusal: Refusal) Error {
    last_refusal = refusal;
    return refusal.toError();
}

/// The refusal that an error stands for, if it does.
pub fn refusalBehind(err: anyerror) ?Refusal {
    const refusal = last_refusal orelse return null;
    return if (err == refusal.toError()) refusal else null;
}

/// The failure that a task ends with when its role returns this error.
pub fn failureBehind(err: anyerror) Failure {
    if (err == error.TaskFailed) return last_failure;
    if (refusalBehind(err)) |refusal| return .{ .failed = refusal.message };
    return .{ .failed = memory.format("it returned error.{s}", .{@errorName(err)}) };
}
