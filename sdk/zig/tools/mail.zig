//! Exchanges messages with other tasks.

const abi = @import("../abi.zig");
const json = @import("../json.zig");
const Error = @import("../failures.zig").Error;
const c = abi.c;

pub const Kind = enum { request, response, broadcast, unanswered, notice };

pub const Envelope = struct {
    id: []const u8,
    sender: []const u8,
    to: []const u8,
    kind: Kind,
    topic: []const u8,
    payload: json.Value,
    reply_to: ?[]const u8,
};

/// Sends a request, and returns its id. `to` is a task's id, "creditor", or a role that has exactly one open task.
pub fn request(to: []const u8, topic: []const u8, payload: anytype) Error![]const u8 {
    return abi.call([]const u8, c.remit_role_mail_request, .{ to, topic, json.stringify(payload) });
}

/// Answers the request whose id is `reply_to`.
pub fn respond(reply_to: []const u8, payload: anytype) Error![]const u8 {
    return abi.call([]const u8, c.remit_role_mail_respond, .{ reply_to, json.stringify(payload) });
}

pub fn broadcast(topic: []const u8, payload: anytype) Error![]const u8 {
    return abi.call([]const u8, c.remit_role_mail_broadcast, .{ topic, json.stringify(payload) });
}

/// Waits for the next envelope. Returns `null` if the timeout passes first.
pub fn receive(timeout_ms: ?u64) Error!?Envelope {
    return abi.call(?Envelope, c.remit_role_mail_receive, .{timeout_ms});
}
