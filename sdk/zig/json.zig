//! Short ways to read and make `std.json.Value`s. A field that is missing, or has another type, reads as empty.

const std = @import("std");
const memory = @import("memory.zig");

pub const Value = std.json.Value;

/// The host reads nothing deeper, and `std.json` panics when it writes a value that is much deeper.
const max_depth = 128;
const parse_options: std.json.ParseOptions = .{ .duplicate_field_behavior = .use_last, .ignore_unknown_fields = true };

/// Parses JSON text. Text that isn't valid, or is nested more than 128 deep, gives `.null`.
pub fn parse(source: []const u8) Value {
    if (!isShallowJson(source)) return .null;
    return std.json.parseFromSliceLeaky(Value, memory.arena, source, parse_options) catch memory.outOfMemory();
}

fn isShallowJson(source: []const u8) bool {
    var scanner: std.json.Scanner = .initCompleteInput(memory.arena, source);
    defer scanner.deinit();
    while (scanner.stackHeight() <= max_depth) {
        const token = scanner.next() catch return false;
        if (token == .end_of_document) return true;
    }
    return false;
}

/// Writes anything that `std.json` can write. On its own, `.{}` is an empty object.
pub fn stringify(value: anytype) []const u8 {
    if (@TypeOf(value) == @TypeOf(.{})) return "{}";
    return std.json.Stringify.valueAlloc(memory.arena, value, .{}) catch memory.outOfMemory();
}

/// Makes a value of anything that `std.json` can write.
pub fn from(value: anytype) Value {
    return if (@TypeOf(value) == Value) value else parse(stringify(value));
}

/// Reads a value into a type of your own. Fields that the type lacks are ignored.
pub fn to(comptime T: type, value: Value) std.json.ParseFromValueError!T {
    return std.json.parseFromValueLeaky(T, memory.arena, value, parse_options);
}

/// A field of any type, or `.null`.
pub fn get(object: Value, key: []const u8) Value {
    return if (object == .object) object.object.get(key) orelse .null else .null;
}

/// A field that holds a string.
pub fn text(object: Value, key: []const u8) []const u8 {
    const field = get(object, key);
    return if (field == .string) field.string else "";
}

/// A field that holds an array.
pub fn list(object: Value, key: []const u8) []const Value {
    const field = get(object, key);
    return if (field == .array) field.array.items else &.{};
}

/// The strings in a field that holds an array.
pub fn texts(object: Value, key: []const u8) []const []const u8 {
    const items = list(object, key);
    var strings: std.ArrayList([]const u8) = .initBuffer(memory.alloc([]const u8, items.len));
    for (items) |item| {
        if (item == .string) strings.appendAssumeCapacity(item.string);
    }
    return strings.items;
}

/// A field that holds a number with no fraction.
pub fn integer(object: Value, key: []const u8) ?i64 {
    return switch (get(object, key)) {
        .integer => |whole| whole,
        .float => |real| if (real == @trunc(real) and @abs(real) < 0x1p63) @intFromFloat(real) else null,
        else => null,
    };
}

/// A field that holds any number.
pub fn number(object: Value, key: []const u8) ?f64 {
    return switch (get(object, key)) {
        .integer => |whole| @floatFromInt(whole),
        .float => |real| real,
        .number_string => |digits| std.fmt.parseFloat(f64, digits) catch null,
        else => null,
    };
}

/// A field that holds `true` or `false`.
pub fn flag(object: Value, key: []const u8) ?bool {
    const field = get(object, key);
    return if (field == .bool) field.bool else null;
}
