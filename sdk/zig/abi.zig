//! Calls the generated C bindings, and converts between their types and the SDK's.
//!
//! A Zig type stands for a WIT type if its fields have the same names, and its cases the same names and order. So a
//! tool's file declares its types, and needs no conversions of its own.

const std = @import("std");
const failures = @import("failures.zig");
const json = @import("json.zig");
const memory = @import("memory.zig");

pub const c = @cImport(@cInclude("guest.h"));

/// Calls a function that the host can refuse.
pub fn call(comptime Result: type, comptime function: anytype, arguments: anytype) failures.Error!Result {
    var lowered = lowerArguments(function, arguments);
    var refusal: c.remit_role_types_error_t = undefined;
    lowered[lowered.len - 1] = &refusal;
    var result: (if (Result == void) void else Pointee(@TypeOf(lowered[arguments.len]))) = undefined;
    if (Result != void) lowered[arguments.len] = &result;
    if (!@call(.auto, function, lowered)) return failures.refuse(lift(failures.Refusal, refusal));
    return lift(Result, result);
}

/// Calls a function that the host can't refuse.
pub fn get(comptime Result: type, comptime function: anytype, arguments: anytype) Result {
    var lowered = lowerArguments(function, arguments);
    if (Result == void) return @call(.auto, function, lowered);
    var result: Pointee(@TypeOf(lowered[arguments.len])) = undefined;
    lowered[arguments.len] = &result;
    @call(.auto, function, lowered);
    return lift(Result, result);
}

/// Fills in a function's arguments, except for the last ones, through which it returns.
fn lowerArguments(comptime function: anytype, arguments: anytype) std.meta.ArgsTuple(@TypeOf(function)) {
    var lowered: std.meta.ArgsTuple(@TypeOf(function)) = undefined;
    inline for (arguments, 0..) |argument, index| lowered[index] = lowerArgument(@TypeOf(lowered[index]), argument);
    return lowered;
}

/// The bindings take numbers and handles by value, and the rest by a pointer, which is null for an absent option.
fn lowerArgument(comptime Parameter: type, argument: anytype) Parameter {
    if (@typeInfo(Parameter) != .pointer) return argument;
    if (@typeInfo(@TypeOf(argument)) == .optional) return lowerArgument(Parameter, argument orelse return null);
    const slot = memory.alloc(Pointee(Parameter), 1);
    slot[0] = lower(Pointee(Parameter), argument);
    return slot.ptr;
}

fn Pointee(comptime Pointer: type) type {
    return @typeInfo(Pointer).pointer.child;
}

/// Converts a value of the bindings. Strings stay in the memory that the host wrote them to, which is never freed.
pub fn lift(comptime T: type, value: anytype) T {
    if (T == @TypeOf(value)) return value;
    if (T == json.Value) return json.parse(lift([]const u8, value));
    if (T == []const u8) return if (value.len == 0) "" else value.ptr[0..value.len];
    switch (@typeInfo(T)) {
        .@"enum" => return @enumFromInt(value),
        .optional => |optional| return if (value.is_some) lift(optional.child, value.val) else null,
        .pointer => |slice| {
            const items = memory.alloc(slice.child, value.len);
            for (items, 0..) |*item, index| item.* = lift(slice.child, value.ptr[index]);
            return items;
        },
        .@"struct" => |record| {
            var lifted: T = undefined;
            inline for (record.fields) |field| {
                @field(lifted, field.name) = lift(field.type, @field(value, field.name));
            }
            return lifted;
        },
        .@"union" => return liftCase(T, value),
        else => @compileError("no WIT type stands for " ++ @typeName(T)),
    }
}

/// Converts a variant, or a result. For a result, `T` has the case for success first, under any name.
fn liftCase(comptime T: type, value: anytype) T {
    const is_result = @hasField(@TypeOf(value), "is_err");
    const tag: std.meta.Tag(T) = @enumFromInt(if (is_result) @intFromBool(value.is_err) else value.tag);
    switch (tag) {
        inline else => |case| {
            const Payload = @FieldType(T, @tagName(case));
            if (Payload == void) return case;
            const name = if (!is_result) @tagName(case) else if (@intFromEnum(case) == 0) "ok" else "err";
            return @unionInit(T, @tagName(case), lift(Payload, @field(value.val, name)));
        },
    }
}

/// Converts a value for the bindings, which borrow its memory.
pub fn lower(comptime C: type, value: anytype) C {
    const T = @TypeOf(value);
    if (T == C) return value;
    if (C == c.guest_string_t) {
        if (T == ?json.Value) return if (value) |present| lower(C, present) else lower(C, "{}");
        // The host stops a role that passes it a string that isn't UTF-8.
        return lowerSlice(C, memory.validText(if (T == json.Value) json.stringify(value) else value));
    }
    if (C == c.guest_list_u8_t) return lowerSlice(C, value);
    var lowered = std.mem.zeroes(C);
    switch (@typeInfo(T)) {
        .optional => if (value) |present| {
            lowered = .{ .is_some = true, .val = lower(@FieldType(C, "val"), present) };
        },
        .pointer => {
            const Item = Pointee(@FieldType(C, "ptr"));
            const items = memory.alloc(Item, value.len);
            for (items, value) |*item, source| item.* = lower(Item, source);
            lowered = lowerSlice(C, items);
        },
        .@"struct" => inline for (@typeInfo(C).@"struct".fields) |field| {
            @field(lowered, field.name) = lower(field.type, @field(value, field.name));
        },
        .@"union" => switch (value) {
            inline else => |payload, case| {
                const Payload = @FieldType(@FieldType(C, "val"), @tagName(case));
                lowered.tag = @intFromEnum(case);
                lowered.val = @unionInit(@FieldType(C, "val"), @tagName(case), lower(Payload, payload));
            },
        },
        else => @compileError("no WIT type stands for " ++ @typeName(T)),
    }
    return lowered;
}

/// An empty slice may point anywhere, and the host stops a role that passes it a pointer outside its memory.
fn lowerSlice(comptime C: type, slice: anytype) C {
    return .{ .ptr = if (slice.len == 0) null else @constCast(slice.ptr), .len = slice.len };
}
