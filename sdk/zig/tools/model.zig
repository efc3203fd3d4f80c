//! A bare exchange of messages with the role's model. To have the model do a task, use `Conversation`.

const abi = @import("../abi.zig");
const json = @import("../json.zig");
const Error = @import("../failures.zig").Error;
const c = abi.c;

pub const Tool = struct { name: []const u8, about: []const u8, parameters: json.Value };
/// A model's call to a tool. `arguments` is as the model wrote it, so it may not be valid JSON.
pub const Call = struct { id: []const u8, name: []const u8, arguments: []const u8 };
/// The result of a tool call. `call` is that call's id.
pub const ToolResult = struct { call: []const u8, text: []const u8, is_error: bool = false };
/// What the role sends next: a message, or the results of the last reply's calls.
pub const Turn = union(enum) { say: []const u8, results: []const ToolResult };
pub const Reply = struct { text: []const u8, calls: []const Call, truncated: bool, detail: json.Value };

pub const Chat = struct {
    handle: Handle,

    const Handle = c.remit_role_model_own_chat_t;

    /// Starts a chat with a system prompt and some tools.
    pub fn start(system: []const u8, tools: []const Tool) Error!Chat {
        return .{ .handle = try abi.call(Handle, c.remit_role_model_static_chat_start, .{ system, tools, "{}" }) };
    }

    /// Adds a turn to the chat, and waits for the model's reply.
    pub fn send(chat: Chat, turn: Turn) Error!Reply {
        const borrowed = c.remit_role_model_borrow_chat(chat.handle);
        return abi.call(Reply, c.remit_role_model_method_chat_send, .{ borrowed, turn });
    }

    /// Lets the host forget the chat before the task ends.
    pub fn deinit(chat: Chat) void {
        c.remit_role_model_chat_drop_own(chat.handle);
    }
};
