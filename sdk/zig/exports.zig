//! The functions through which the host calls a role.

const abi = @import("abi.zig");
const failures = @import("failures.zig");
const json = @import("json.zig");
const memory = @import("memory.zig");
const Bid = @import("types.zig").Bid;
const Brief = @import("Brief.zig");
const c = abi.c;

const RawBrief = c.remit_role_types_brief_t;
const RawFailure = c.remit_role_types_failure_t;
const RawOffer = c.exports_remit_role_role_offer_t;

/// Exports a namespace's `work`, and its `bid` or the default one.
pub fn exportRole(comptime role: type) void {
    const exports = struct {
        fn bid(raw: *RawBrief, offer: *RawOffer, declined: *c.guest_string_t) callconv(.c) bool {
            const brief = Brief.receive(raw);
            const result: anyerror!Bid = if (@hasDecl(role, "bid")) role.bid(brief) else brief.offer(1000, 0.5);
            switch (result catch |err| Bid{ .decline = failures.failureBehind(err).reason() }) {
                .offer => |made| {
                    offer.* = abi.lower(RawOffer, made);
                    return true;
                },
                .decline => |reason| {
                    declined.* = abi.lower(c.guest_string_t, reason);
                    return false;
                },
            }
        }

        fn work(raw: *RawBrief, output: *c.guest_string_t, failure: *RawFailure) callconv(.c) bool {
            const text = outputOf(role, Brief.receive(raw)) catch |err| {
                failure.* = abi.lower(RawFailure, failures.failureBehind(err));
                return false;
            };
            output.* = abi.lower(c.guest_string_t, text);
            return true;
        }
    };
    @export(&exports.bid, .{ .name = "exports_remit_role_role_bid" });
    @export(&exports.work, .{ .name = "exports_remit_role_role_work" });
    @export(&memory.realloc, .{ .name = "realloc" });
}

fn outputOf(comptime role: type, brief: Brief) anyerror![]const u8 {
    if (!@hasDecl(role, "work")) @compileError("role.zig must define `pub fn work(brief: remit.Brief) !Output`");
    const result = role.work(brief);
    return json.stringify(if (@typeInfo(@TypeOf(result)) == .error_union) try result else result);
}
