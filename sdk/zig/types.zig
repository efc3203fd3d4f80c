//! Types that several tools share.

const json = @import("json.zig");

/// Limits on time and model tokens.
pub const Budget = struct { seconds: ?u64 = null, tokens: ?u64 = null };

/// The result of a command. `tests` holds the parsed test results, and `uri` cites the output as evidence.
pub const CommandOutput = struct {
    exit_code: ?i32,
    timed_out: bool,
    text: []const u8,
    truncated: bool,
    tests: json.Value,
    uri: []const u8,
};

/// A role's answer when it is asked whether it will take a task.
pub const Bid = union(enum) {
    /// `cost` is the expected number of tokens for one attempt. `confidence` is its chance of success, from 0 to 1.
    offer: struct { cost: f64, confidence: f64 },
    decline: []const u8,
};
