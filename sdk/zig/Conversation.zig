//! Has a model do a task, through the host's model loop.
//!
//! The role's `config` may set `max-turns`, and `instructions` to add to the prompt.

const std = @import("std");
const abi = @import("abi.zig");
const failures = @import("failures.zig");
const json = @import("json.zig");
const memory = @import("memory.zig");
const model = @import("tools/model.zig");
const Brief = @import("Brief.zig");
const c = abi.c;

const Conversation = @This();

/// It becomes the first message.
brief: Brief,
/// The start of the system prompt.
prompt: []const u8,
/// What is the same in every task. It comes before the brief, so that a provider's cache can serve it.
background: []const Section = &.{},
/// What comes after the brief. It is kept in full even when the history has to be shortened.
knowing: []const Section = &.{},
/// The standard tools to offer, by their own names or by those of their interfaces. With `null`, the model gets those
/// of every tool that role.toml lists.
standard_tools: ?[]const []const u8 = null,
own_tools: []const Tool = &.{},
/// Is called after each reply that doesn't end the task. It may add text to the next message, or end the task.
between_turns: ?*const fn (brief: Brief, turn: Turn) anyerror!?Step = null,

/// A part of the first message. The model sees `value` between `<tag>` and `</tag>`.
pub const Section = struct {
    tag: []const u8,
    value: json.Value,

    /// `value` is anything that `std.json` can write.
    pub fn init(tag: []const u8, value: anytype) Section {
        return .{ .tag = tag, .value = json.from(value) };
    }
};

/// A tool that the role runs itself.
pub const Tool = struct {
    name: []const u8,
    about: []const u8,
    /// A JSON Schema of type `object`, which the host checks the arguments against.
    parameters: json.Value,
    /// If this returns a tool's refusal, the model sees it. Any other error ends the conversation.
    run: *const fn (brief: Brief, arguments: json.Value) anyerror!Step,
};

/// What a callback wants to happen next. To end with a failure, return `remit.fail(...)` instead.
pub const Step = union(enum) {
    /// Show this text to the model, and continue.
    say: []const u8,
    /// Show this text to the model as an error, and continue.
    refuse: []const u8,
    /// End the conversation with this output.
    end: json.Value,
};

/// One reply of the model, whose calls have all been run. `number` is counted from 1.
pub const Turn = struct { number: u32, text: []const u8, calls: []const model.Call };

/// Why the host's loop has come back to the role.
const Event = union(enum) {
    own_call: model.Call,
    between_turns: Turn,
    ended: union(enum) { output: json.Value, failure: failures.Failure },
};

/// Runs the loop, and returns the task's output. If the model gives up, the error is `error.TaskFailed`.
pub fn run(conversation: Conversation) anyerror!json.Value {
    const handle = try conversation.start();
    defer c.remit_role_model_conversation_drop_own(handle);
    const loop = c.remit_role_model_borrow_conversation(handle);
    while (true) {
        switch (try abi.call(Event, c.remit_role_model_method_conversation_next, .{loop})) {
            .own_call => |call| switch (try conversation.runOwnTool(call)) {
                .say => |text| try abi.call(void, answer, .{ loop, text, false }),
                .refuse => |text| try abi.call(void, answer, .{ loop, text, true }),
                .end => |output| return output,
            },
            .between_turns => |turn| {
                const stepIn = conversation.between_turns orelse continue;
                switch (try stepIn(conversation.brief, turn) orelse continue) {
                    .say, .refuse => |text| try abi.call(void, say, .{ loop, text }),
                    .end => |output| return output,
                }
            },
            .ended => |ending| switch (ending) {
                .output => |output| return output,
                .failure => |failure| return failures.fail(failure),
            },
        }
    }
}

const answer = c.remit_role_model_method_conversation_answer;
const say = c.remit_role_model_method_conversation_say;
const Handle = c.remit_role_model_own_conversation_t;

fn start(conversation: Conversation) failures.Error!Handle {
    const setup = .{
        .prompt = conversation.prompt,
        .background = conversation.background,
        .sections = conversation.knowing,
        .standard_tools = conversation.standard_tools,
        .own_tools = conversation.own_tools,
        .options = "{}",
    };
    return abi.call(Handle, c.remit_role_model_static_conversation_start, .{ conversation.brief.toHost(), setup });
}

fn runOwnTool(conversation: Conversation, call: model.Call) anyerror!Step {
    for (conversation.own_tools) |tool| {
        if (!std.mem.eql(u8, tool.name, call.name)) continue;
        return tool.run(conversation.brief, json.parse(call.arguments)) catch |err| {
            const refusal = failures.refusalBehind(err) orelse return err;
            return .{ .refuse = refusal.message };
        };
    }
    return failures.fail(.{ .failed = memory.format("the role has no tool `{s}`", .{call.name}) });
}
