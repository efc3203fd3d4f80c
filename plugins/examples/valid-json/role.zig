//! A verifier that rejects a change which breaks a `.json` file, or gives one of its objects the same key twice.
//! Tests often don't read such files, and most parsers drop a repeated key in silence.

const std = @import("std");
const remit = @import("remit");

/// The tools that read files with these in their paths allow comments.
const lenient_paths = [_][]const u8{ "tsconfig", "jsconfig", ".vscode/", "devcontainer" };

const Flaw = struct { line: u32, what: []const u8 };

pub fn work(brief: remit.Brief) !remit.Json {
    var problems: std.ArrayList([]const u8) = .empty;
    for (try remit.eval.hunks()) |file| {
        const flaw = try newFlawIn(file) orelse continue;
        const problem = remit.format("{s}:{d} {s}", .{ file.path(), flaw.line, flaw.what });
        try problems.append(remit.arena, problem);
        // A line that is far from the change can't take a comment, and the rejection names it anyway.
        remit.verdict.comment(file.path(), flaw.line, remit.format("This {s}.", .{flaw.what}), false) catch {};
    }
    if (problems.items.len > 0) {
        const all = try std.mem.join(remit.arena, "; ", problems.items);
        return brief.reject("acceptance", all, "each file is valid JSON, with no key repeated");
    }
    for (try remit.eval.runChecks()) |check| {
        if (brief.faultIn(check)) |problem| return brief.reject("acceptance", problem, "the check passes");
    }
    return brief.approve("it breaks no JSON file, and the checks hold");
}

/// A file that had a flaw before the change isn't held against it.
fn newFlawIn(file: remit.eval.ChangedFile) !?Flaw {
    const path = file.new_path orelse return null;
    if (!isStrictJson(path)) return null;
    const flaw = try flawIn(try remit.read.readText(path, null)) orelse return null;
    const old_path = file.old_path orelse return flaw;
    const was_flawed = isStrictJson(old_path) and try flawIn(try remit.read.readBase(old_path, null)) != null;
    return if (was_flawed) null else flaw;
}

fn isStrictJson(path: []const u8) bool {
    for (lenient_paths) |part| {
        if (std.mem.indexOf(u8, path, part) != null) return false;
    }
    return std.mem.endsWith(u8, path, ".json");
}

fn flawIn(file: remit.read.Excerpt) !?Flaw {
    // A file that is too long to read whole would seem to end early.
    if (file.truncated) return null;
    var scanner: std.json.Scanner = .initCompleteInput(std.heap.wasm_allocator, file.bytes);
    defer scanner.deinit();
    var position: std.json.Diagnostics = .{};
    scanner.enableDiagnostics(&position);
    const parsed = std.json.parseFromTokenSource(std.json.Value, std.heap.wasm_allocator, &scanner, .{}) catch |err| {
        if (err == error.OutOfMemory) return err;
        const line: u32 = @intCast(@min(position.getLine(), @max(file.total_lines, 1)));
        return .{ .line = line, .what = if (err == error.DuplicateField) "repeats a key" else "isn't valid JSON" };
    };
    parsed.deinit();
    return null;
}
