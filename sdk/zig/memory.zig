//! The arena that holds everything a role makes, and the text that is made in it.

const std = @import("std");

var state: std.heap.ArenaAllocator = .init(std.heap.wasm_allocator);

/// What is allocated here lives until the task ends.
pub const arena: std.mem.Allocator = state.allocator();

/// A role can do nothing useful without memory, so the SDK's calls don't make it handle that error.
pub fn outOfMemory() noreturn {
    @panic("out of memory");
}

pub fn alloc(comptime T: type, count: usize) []T {
    return arena.alloc(T, count) catch outOfMemory();
}

/// Like `std.fmt.allocPrint`, in the arena.
pub fn format(comptime template: []const u8, arguments: anytype) []const u8 {
    return std.fmt.allocPrint(arena, template, arguments) catch outOfMemory();
}

/// Replaces whatever isn't UTF-8 with U+FFFD.
pub fn validText(bytes: []const u8) []const u8 {
    return if (std.unicode.utf8ValidateSlice(bytes)) bytes else format("{f}", .{std.unicode.fmtUtf8(bytes)});
}

/// C's `realloc`, through which the bindings get memory for what the host returns. Each block follows its own size.
pub fn realloc(old: ?[*]u8, size: usize) callconv(.c) [*]u8 {
    const header = 16;
    const total = std.math.add(usize, header, size) catch outOfMemory();
    const block = arena.alignedAlloc(u8, .fromByteUnits(header), total) catch outOfMemory();
    std.mem.writeInt(usize, block[0..@sizeOf(usize)], size, .little);
    if (old) |bytes| {
        const kept = @min(size, std.mem.readInt(usize, (bytes - header)[0..@sizeOf(usize)], .little));
        @memcpy(block[header..][0..kept], bytes[0..kept]);
    }
    return block[header..].ptr;
}
