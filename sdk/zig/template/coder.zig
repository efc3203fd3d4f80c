//! A coder: tries other operators in the file that research cited, until the tests pass.

const std = @import("std");
const remit = @import("remit");

/// Each operator to look for, with the one to try in its place.
const swaps = [_][2][]const u8{
    .{ " > ", " >= " }, .{ " >= ", " > " },
    .{ " < ", " <= " }, .{ " <= ", " < " },
    .{ " + ", " - " },  .{ " - ", " + " },
};

const Patch = struct {
    ticket_id: []const u8,
    root_cause: []const u8,
    dev_tests_passed: bool,
    assumptions: []const []const u8 = &.{},
};

pub fn work(brief: remit.Brief) !Patch {
    const cited = try remit.read.open(remit.json.text(brief.input, "evidence_uri"), null);
    const path = cited.path orelse return remit.fail(.{ .failed = "research cited no file" });
    const original = (try remit.read.readFile(path, null)).bytes;
    for (swaps) |swap| {
        const old, const new = swap;
        var from: usize = 0;
        while (std.mem.indexOfPos(u8, original, from, old)) |at| : (from = at + 1) {
            const edited = remit.format("{s}{s}{s}", .{ original[0..at], new, original[at + old.len ..] });
            try remit.write.writeFile(path, edited);
            const tests = try remit.exec.execWithin("dev-tests", &.{}, 60_000);
            if (tests.exit_code != 0) continue;
            const cause = remit.format("{s} had the wrong operator.", .{path});
            return .{ .ticket_id = brief.ticketId(), .root_cause = cause, .dev_tests_passed = true };
        }
    }
    return remit.fail(.{ .failed = remit.format("no other operator in {s} makes the tests pass", .{path}) });
}
