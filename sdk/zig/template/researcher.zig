//! A researcher: cites the function that the ticket names.

const std = @import("std");
const remit = @import("remit");

const Finding = struct {
    ticket_id: []const u8,
    root_cause: []const u8,
    evidence_uri: []const u8,
    confidence: f64,
    severity: enum { low, medium, high },
};

pub fn work(brief: remit.Brief) !Finding {
    // A function's name is the word just before a `(`.
    for (brief.goal, 0..) |character, at| {
        if (character != '(') continue;
        const name = lastWord(brief.goal[0..at]);
        if (name.len == 0) continue;
        const found = try remit.read.search(remit.format("\\b{s}\\s*\\(", .{name}), null);
        for (found.hits) |hit| {
            if (std.mem.indexOf(u8, hit.path, "test") != null) continue;
            const excerpt = try remit.read.readFile(hit.path, .{ .first_line = hit.line, .last_line = hit.line + 15 });
            return .{
                .ticket_id = brief.ticketId(),
                .root_cause = remit.format("The ticket names {s}, at {s}:{d}.", .{ name, hit.path, hit.line }),
                .evidence_uri = excerpt.uri,
                .confidence = 0.5,
                .severity = .medium,
            };
        }
    }
    return remit.fail(.{ .failed = "the ticket names no function; write one like `pages()`" });
}

fn lastWord(text: []const u8) []const u8 {
    var start = text.len;
    while (start > 0 and (std.ascii.isAlphanumeric(text[start - 1]) or text[start - 1] == '_')) start -= 1;
    return text[start..];
}
