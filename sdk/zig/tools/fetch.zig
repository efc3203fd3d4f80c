//! Gets web pages from the origins that the team file allows.

const abi = @import("../abi.zig");
const Error = @import("../failures.zig").Error;
const c = abi.c;

pub const Page = struct { status: u16, media_type: []const u8, body: []const u8, uri: []const u8 };

pub fn get(url: []const u8) Error!Page {
    return abi.call(Page, c.remit_role_fetch_get, .{url});
}
