//! A role that a model drives. The model gets the standard tools of every tool that role.toml lists.

const remit = @import("remit");

pub fn work(brief: remit.Brief) !remit.Json {
    const conversation: remit.Conversation = .{ .brief = brief, .prompt = @embedFile("prompt.md") };
    return conversation.run();
}
