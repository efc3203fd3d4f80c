//! What a verifier needs besides the tools themselves. These are methods of `Brief`.

const std = @import("std");
const json = @import("json.zig");
const memory = @import("memory.zig");
const verdict = @import("tools/verdict.zig");
const Brief = @import("Brief.zig");
const Check = @import("tools/eval.zig").Check;
const Error = @import("failures.zig").Error;

/// Approves the subject, and returns an output for the task that says so.
pub fn approve(brief: Brief, reason: []const u8) Error!json.Value {
    try verdict.approve(reason);
    return json.from(.{ .ticket_id = brief.ticketId(), .verdict = "approved", .reason = memory.validText(reason) });
}

/// Rejects the subject, and returns an output for the task that says so.
pub fn reject(
    brief: Brief,
    decision: []const u8,
    failing_check: []const u8,
    what_would_settle_it: []const u8,
) Error!json.Value {
    try verdict.reject(decision, failing_check, what_would_settle_it);
    return json.from(.{
        .ticket_id = brief.ticketId(),
        .verdict = "rejected",
        .decision = decision,
        .failing_check = memory.validText(failing_check),
        .what_would_settle_it = memory.validText(what_would_settle_it),
    });
}

/// Whether the subject delivered a change, and not only an output.
pub fn judgesAChange(brief: Brief) bool {
    return json.list(json.get(brief.context, "subject"), "paths").len > 0;
}

/// The reason to reject the subject over this check's result, if there is one.
///
/// A change that covers the whole ticket must leave none of the ticket's tests failing. A change that covers only one
/// part may leave some for the other parts. One that is plainly about something else may leave the tests that were red
/// on the base, and the host then asks a person.
pub fn faultIn(brief: Brief, check: Check) ?[]const u8 {
    const paths = json.texts(json.get(brief.context, "subject"), "paths");
    const unopened = json.texts(check.detail, "unopened");
    const is_unopened = for (paths) |path| {
        if (!contains(unopened, path)) break false;
    } else true;
    const adds_tests = json.list(check.detail, "added").len > 0;
    const only_adds_tests = adds_tests and json.list(check.detail, "turned_green").len == 0;
    return faultAmong(brief, check, if (is_unopened or only_adds_tests) "must_turn_green" else "still_red");
}

/// Like `faultIn`, for a verifier that can judge by itself whether a test that was red on the base has anything to do
/// with the ticket.
pub fn certainFaultIn(brief: Brief, check: Check) ?[]const u8 {
    return faultAmong(brief, check, "must_turn_green");
}

/// `key` names the list of red tests that count against a change for the whole ticket.
fn faultAmong(brief: Brief, check: Check, key: []const u8) ?[]const u8 {
    if (!check.passed) {
        return memory.format("`{s}`: {s}", .{ check.name, join("; ", json.texts(check.detail, "faults")) });
    }
    const subject = json.get(brief.context, "subject");
    const is_reproduction = json.flag(subject, "reproduction") orelse false;
    const has_whole_goal = std.mem.eql(u8, json.text(subject, "goal"), json.text(brief.context, "ticket"));
    // A run under earlier rules has no `must_turn_green`.
    const red = json.texts(check.detail, if (json.get(check.detail, key) == .array) key else "still_red");
    if (!has_whole_goal or is_reproduction or red.len == 0) return null;
    return memory.format("`{s}`: these still fail: {s}", .{ check.name, join(", ", red) });
}

fn contains(texts: []const []const u8, wanted: []const u8) bool {
    for (texts) |text| {
        if (std.mem.eql(u8, text, wanted)) return true;
    }
    return false;
}

fn join(separator: []const u8, texts: []const []const u8) []const u8 {
    return std.mem.join(memory.arena, separator, texts) catch memory.outOfMemory();
}
