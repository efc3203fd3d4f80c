//! Inspects the subject's change, and has the host run the acceptance checks on it.

const std = @import("std");
const abi = @import("../abi.zig");
const json = @import("../json.zig");
const memory = @import("../memory.zig");
const CommandOutput = @import("../types.zig").CommandOutput;
const Error = @import("../failures.zig").Error;
const c = abi.c;

/// The result of one check. `passed` means that the check would let the change land.
pub const Check = struct { name: []const u8, passed: bool, detail: json.Value, output: CommandOutput };
/// A line of a hunk, without its line end. An added line has no `old_number`, and a removed one has no `new_number`.
pub const Line = struct { old_number: ?u32, new_number: ?u32, text: []const u8 };
/// Changed lines that are close together, with up to three unchanged lines on each side.
pub const Hunk = struct { lines: []const Line };
pub const NumberedLine = struct { number: u32, text: []const u8 };

/// A file that the change touches. A new file has no `old_path`, and a removed one has no `new_path`.
pub const ChangedFile = struct {
    old_path: ?[]const u8,
    new_path: ?[]const u8,
    hunks: []const Hunk,

    /// The file's path after the change or, if the change removes it, before.
    pub fn path(file: ChangedFile) []const u8 {
        return file.new_path orelse file.old_path orelse "";
    }

    /// The lines that the change adds, each with its number in the new file.
    pub fn added(file: ChangedFile) []const NumberedLine {
        return file.linesOnlyIn(.new);
    }

    /// The lines that the change removes, each with its number on the base.
    pub fn removed(file: ChangedFile) []const NumberedLine {
        return file.linesOnlyIn(.old);
    }

    fn linesOnlyIn(file: ChangedFile, side: enum { old, new }) []const NumberedLine {
        var found: std.ArrayList(NumberedLine) = .empty;
        for (file.hunks) |hunk| {
            for (hunk.lines) |line| {
                if (line.old_number != null and line.new_number != null) continue;
                const number = (if (side == .old) line.old_number else line.new_number) orelse continue;
                found.append(memory.arena, .{ .number = number, .text = line.text }) catch memory.outOfMemory();
            }
        }
        return found.items;
    }
};

/// The subject's change as a diff.
pub fn diff() Error![]const u8 {
    return abi.call([]const u8, c.remit_role_eval_diff, .{});
}

/// The same change as data, with line numbers.
pub fn hunks() Error![]const ChangedFile {
    return abi.call([]const ChangedFile, c.remit_role_eval_hunks, .{});
}

/// Lists the places where the change overlaps work that landed after it was begun.
pub fn touchPoints() Error!json.Value {
    return abi.call(json.Value, c.remit_role_eval_touch_points, .{});
}

/// Runs the team's checks on the change, merged with the head.
pub fn runChecks() Error![]const Check {
    return abi.call([]const Check, c.remit_role_eval_run_checks, .{});
}
