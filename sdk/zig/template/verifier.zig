//! A verifier: approves a change that passes the checks, unless it adds a debugging statement.

const std = @import("std");
const remit = @import("remit");

const debug_statements = [_][]const u8{ "breakpoint()", "debugger;", "dbg!(" };

pub fn work(brief: remit.Brief) !remit.Json {
    for (try remit.eval.runChecks()) |check| {
        if (brief.faultIn(check)) |problem| return brief.reject("acceptance", problem, "the check passes");
    }
    var found: usize = 0;
    for (try remit.eval.hunks()) |file| {
        for (file.added()) |line| {
            if (!startsADebugger(line.text)) continue;
            try remit.verdict.comment(file.path(), line.number, "This starts a debugger.", false);
            found += 1;
        }
    }
    if (found > 0) return brief.reject("acceptance", "it leaves a debugger in", "those lines are gone");
    return brief.approve("the checks hold, and no debugger is left in");
}

fn startsADebugger(line: []const u8) bool {
    for (debug_statements) |statement| {
        if (std.mem.indexOf(u8, line, statement) != null) return true;
    }
    return false;
}
