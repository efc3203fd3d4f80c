//! Edits this task's private draft.

const abi = @import("../abi.zig");
const Error = @import("../failures.zig").Error;
const c = abi.c;

pub const Replacements = struct { path: []const u8, count: u32 };

/// Writes these bytes, with the line ends that `.gitattributes` asks for.
pub fn writeFile(path: []const u8, bytes: []const u8) Error!void {
    return abi.call(void, c.remit_role_write_write_file, .{ path, bytes });
}

/// Like `writeFile`, but a file that exists keeps its encoding, its byte order mark and its line ends.
pub fn writeText(path: []const u8, text: []const u8) Error!void {
    return abi.call(void, c.remit_role_write_write_text, .{ path, text });
}

/// Replaces `old_text`, which must occur exactly once.
pub fn replace(path: []const u8, old_text: []const u8, new_text: []const u8) Error!void {
    return abi.call(void, c.remit_role_write_replace, .{ path, old_text, new_text });
}

/// Replaces every `old_text` in one file, or in all the text files that match a glob.
pub fn replaceAll(
    path_or_glob: []const u8,
    old_text: []const u8,
    new_text: []const u8,
    whole_words: bool,
) Error![]const Replacements {
    const arguments = .{ path_or_glob, old_text, new_text, whole_words };
    return abi.call([]const Replacements, c.remit_role_write_replace_all, arguments);
}

pub fn setExecutable(path: []const u8, executable: bool) Error!void {
    return abi.call(void, c.remit_role_write_set_executable, .{ path, executable });
}

pub fn rename(old_path: []const u8, new_path: []const u8) Error!void {
    return abi.call(void, c.remit_role_write_rename, .{ old_path, new_path });
}

pub fn remove(path: []const u8) Error!void {
    return abi.call(void, c.remit_role_write_remove, .{path});
}
