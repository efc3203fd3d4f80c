//! Calls the MCP tools that the team file names for this role.

const abi = @import("../abi.zig");
const json = @import("../json.zig");
const Error = @import("../failures.zig").Error;
const c = abi.c;

pub const Tool = struct { name: []const u8, about: []const u8, parameters: json.Value };
/// `content` is the array of parts that the server gave. The host adds a `text` to each that has none.
pub const Answer = struct { content: json.Value, is_error: bool, uri: []const u8 };

pub fn tools() []const Tool {
    return abi.get([]const Tool, c.remit_role_mcp_tools, .{});
}

pub fn call(name: []const u8, arguments: anytype) Error!Answer {
    return abi.call(Answer, c.remit_role_mcp_call, .{ name, json.stringify(arguments) });
}
