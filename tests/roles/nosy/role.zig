//! Returns what it could reach through WASI, or crashes. WASI preview 1 can't even ask for a socket.

const std = @import("std");
const remit = @import("remit");

/// It has the name that the test looks for in every language's backtrace.
noinline fn run_out() void {
    @panic("out of cheese");
}

pub fn work(brief: remit.Brief) ![]const []const u8 {
    if (std.mem.eql(u8, brief.goal, "crash")) run_out();
    var reached: std.ArrayList([]const u8) = .empty;
    // A file can be opened only through a folder that the host has opened. The first three are the standard streams.
    const opened = try std.fs.wasi.preopensAlloc(remit.arena);
    if (opened.names.len > 3) try reached.append(remit.arena, "folder");
    const environment = try std.process.getEnvMap(remit.arena);
    if (environment.get("CANARY") != null) try reached.append(remit.arena, "environment");
    return reached.items;
}
