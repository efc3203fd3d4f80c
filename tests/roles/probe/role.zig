//! A verifier that uses all of `Conversation`, and calls each tool that a verifier may hold. It is written once in each
//! language, and each must send its model the same requests.

const std = @import("std");
const remit = @import("remit");
const json = remit.json;
const read = remit.read;

pub fn work(brief: remit.Brief) !remit.Json {
    try std.fs.File.stdout().writeAll("first line\n");
    try std.fs.File.stdout().writeAll("second line\n");
    std.debug.print("third line\n", .{});
    const text = json.from(.{
        .type = "object",
        .properties = .{ .text = .{ .type = "string", .description = "Any text." } },
        .required = .{"text"},
    });
    const nothing = json.parse(
        \\{"type": "object", "properties": {}, "required": []}
    );
    const conversation: remit.Conversation = .{
        .brief = brief,
        .prompt = "You are a probe.",
        .background = &.{.init("house_rules", "Be brief.")},
        .knowing = &.{.init("numbers", .{ 1, 2, 3 })},
        .own_tools = &.{
            .{ .name = "echo", .about = "Say a text back.", .parameters = text, .run = echo },
            .{ .name = "tour", .about = "Call each tool.", .parameters = nothing, .run = tour },
            .{ .name = "veto", .about = "Reject the change.", .parameters = text, .run = veto },
        },
        .between_turns = stepIn,
    };
    return conversation.run();
}

fn stepIn(_: remit.Brief, turn: remit.Turn) !?remit.Step {
    if (std.mem.eql(u8, turn.text, "I am lost.")) return remit.fail(.{ .impossible = "the model is lost" });
    if (turn.number != 1) return null;
    const names = try remit.arena.alloc([]const u8, turn.calls.len);
    for (names, turn.calls) |*name, call| name.* = call.name;
    return .{ .say = remit.format("In turn 1 you called: {s}", .{try std.mem.join(remit.arena, " ", names)}) };
}

fn echo(_: remit.Brief, arguments: remit.Json) !remit.Step {
    const text = json.text(arguments, "text");
    if (text.len == 0) return .{ .refuse = "there is nothing to say" };
    return .{ .say = remit.format("you said {s}", .{text}) };
}

fn veto(brief: remit.Brief, arguments: remit.Json) !remit.Step {
    // A refusal ends the task here, as it does in the other languages, instead of going to the model.
    const output = reject(brief, json.text(arguments, "text")) catch {
        return remit.fail(.{ .failed = remit.lastRefusal().message });
    };
    return .{ .end = output };
}

fn reject(brief: remit.Brief, text: []const u8) !remit.Json {
    try remit.verdict.comment("shop.sh", 1, "It was right before.", true);
    try remit.verdict.comment("shop.sh", 1, text, false);
    return brief.reject("acceptance", text, "it is undone");
}

/// Says what the tools give, one fact a line.
fn tour(brief: remit.Brief, _: remit.Json) !remit.Step {
    var facts: std.Io.Writer.Allocating = .init(remit.arena);
    const lines = &facts.writer;
    try lines.print("job {s}\n", .{brief.job});
    for (try remit.eval.hunks()) |file| {
        try lines.print("file {s} {s}\n", .{ file.old_path orelse "-", file.new_path orelse "-" });
        for (file.removed()) |line| try lines.print("removed {d} {s}\n", .{ line.number, line.text });
        for (file.added()) |line| try lines.print("added {d} {s}\n", .{ line.number, line.text });
    }
    for (try remit.eval.runChecks()) |check| {
        try lines.print("check {s} {s}\n", .{ check.name, if (check.passed) "passed" else "failed" });
    }
    const before = try read.readBase("shop.sh", .{ .first_line = 1, .last_line = 1 });
    const after = try read.readText("shop.sh", null);
    try lines.print("base {s}\n", .{trimEnd(before.text())});
    try lines.print("now {d} lines, cited as {s}\n", .{ after.total_lines, remit.task.cite(after.uri) });
    try lines.print("files {s}\n", .{try std.mem.join(remit.arena, " ", try read.allFiles("*.sh"))});
    for ((try read.search("double", "shop.sh")).hits) |hit| try lines.print("hit {s} {d}\n", .{ hit.path, hit.line });
    const document = try read.readDocument("notes/cut.pdf", null);
    try lines.print("document {s} {s}\n", .{ document.place.?, document.unread.?.cause });
    try lines.print("unread {s}\n", .{(try read.unreadSources()).sources[0].path});
    try lines.print("passages {d}\n", .{(try read.searchDocuments("naïve", null, 0)).passages.len});
    for ((try read.findQuotes("naive", "", 1)).quotes) |quote| try lines.print("quote {s} {d}\n", .{ quote.value, quote.score });
    try noteRefusal(lines, read.readBase("missing.txt", null));
    const greeting = try remit.exec.exec("greet", &.{"wörld"});
    try lines.print("exec {d} {s}\n", .{ greeting.exit_code orelse -1, trimEnd(greeting.text) });
    for (remit.mcp.tools()) |tool| {
        const answer = try remit.mcp.call(tool.name, .{ .text = "hello" });
        const parts = answer.content.array.items;
        try lines.print("mcp {s} {s}\n", .{ tool.name, if (parts.len > 0) json.text(parts[0], "text") else "" });
    }
    try noteRefusal(lines, remit.fetch.get("https://example.invalid/"));
    try noteRefusal(lines, remit.board.claim(""));
    try lines.print("mail {s}", .{if (try remit.mail.receive(0)) |envelope| envelope.topic else "none"});
    remit.task.progress("toured");
    return .{ .say = facts.written() };
}

fn noteRefusal(lines: *std.Io.Writer, result: anytype) !void {
    _ = result catch return lines.print("refused {s}\n", .{remit.lastRefusal().message});
}

fn trimEnd(text: []const u8) []const u8 {
    return std.mem.trimEnd(u8, text, &std.ascii.whitespace);
}
