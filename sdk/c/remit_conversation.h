/* Has a model do a task, through the host's model loop. */
#ifndef REMIT_CONVERSATION_H
#define REMIT_CONVERSATION_H

#include "remit_base.h"

/* What a callback wants to happen next. Make one with remit_say, remit_refuse, remit_end or remit_go_on. */
typedef struct {
    enum { REMIT__STEP_GO_ON, REMIT__STEP_SAY, REMIT__STEP_REFUSE, REMIT__STEP_END } kind;
    const char *text;
} remit_step;

/* Shows text to the model as an error. NULL stands for the reason that was last given to remit_fail. */
static inline remit_step remit_refuse(const char *text) {
    return (remit_step){REMIT__STEP_REFUSE, text ? text : remit_c(remit_ending.val.failed)};
}

/* Shows text to the model. NULL is what REMIT_TRY returns, so it shows the host's refusal as an error. */
static inline remit_step remit_say(const char *text) {
    return text ? (remit_step){REMIT__STEP_SAY, text} : remit_refuse(NULL);
}

/* Ends the conversation with an output, or with the result of remit_fail. */
static inline remit_step remit_end(const char *output) { return (remit_step){REMIT__STEP_END, output}; }

/* Adds nothing. */
static inline remit_step remit_go_on(void) { return (remit_step){REMIT__STEP_GO_ON, ""}; }

typedef remit_role_model_finished_turn_t remit_turn;
typedef remit_step remit_tool_callback(remit_brief *brief, remit_json arguments);
typedef remit_step remit_turn_callback(remit_brief *brief, const remit_turn *turn);

typedef struct {
    remit_brief *brief;
    remit_role_model_setup_t setup;
    /* One for each of setup.own_tools, in the same order. */
    remit_tool_callback **callbacks;
    remit_turn_callback *between_turns;
} remit_conversation;

/* Adds an item to a list that has `ptr` and `len`. */
#define REMIT__PUSH(list, item)                                                        \
    do {                                                                               \
        (list).ptr = remit__resize((list).ptr, ((list).len + 1) * sizeof *(list).ptr); \
        (list).ptr[(list).len++] = (item);                                             \
    } while (0)

/* Starts with `prompt` as the system prompt, the brief as the first message, and the standard tools of every tool that
 * role.toml lists. */
static inline remit_conversation *remit_conversation_new(remit_brief *brief, const char *prompt) {
    remit_conversation *conversation = remit__resize(NULL, sizeof *conversation);
    *conversation = (remit_conversation){
        .brief = brief,
        .setup = {.prompt = remit__string(prompt), .options = remit__string("{}")},
    };
    return conversation;
}

/* Offers only these standard tools: their names, or those of their interfaces, with spaces between. "" offers none. */
static inline void remit_conversation_standard_tools(remit_conversation *conversation, const char *names) {
    guest_list_string_t chosen = {0};
    char *copy = remit_format("%s", names), *rest;
    for (char *name = strtok_r(copy, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
        REMIT__PUSH(chosen, remit__string(name));
    conversation->setup.standard_tools.is_some = true;
    conversation->setup.standard_tools.val = chosen;
}

/* Offers a tool that calls `run` with the model's arguments. `parameters` is a JSON Schema of type `object`. */
static inline void remit_conversation_own_tool(remit_conversation *conversation, const char *name, const char *about,
                                               const char *parameters, remit_tool_callback *run) {
    remit_role_model_tool_t tool = {remit__string(name), remit__string(about), remit__string(parameters)};
    REMIT__PUSH(conversation->setup.own_tools, tool);
    size_t count = conversation->setup.own_tools.len;
    conversation->callbacks = remit__resize(conversation->callbacks, count * sizeof *conversation->callbacks);
    conversation->callbacks[count - 1] = run;
}

/* Adds a section to the first message, which is kept in full even when the history has to be shortened. */
static inline void remit_conversation_knowing(remit_conversation *conversation, const char *tag, const char *json) {
    remit_role_model_section_t section = {remit__string(tag), remit__string(json ? json : "null")};
    REMIT__PUSH(conversation->setup.sections, section);
}

/* Like remit_conversation_knowing, for what is the same in every task. It comes before the task, so that a provider's
 * cache can serve it. */
static inline void remit_conversation_background(remit_conversation *conversation, const char *tag, const char *json) {
    remit_role_model_section_t section = {remit__string(tag), remit__string(json ? json : "null")};
    REMIT__PUSH(conversation->setup.background, section);
}

/* Calls `step_in` after each reply that doesn't end the task. It may add text to the next message, or end the task. */
static inline void remit_conversation_between_turns(remit_conversation *conversation, remit_turn_callback *step_in) {
    conversation->between_turns = step_in;
}

static inline remit_step remit__run_own_tool(remit_conversation *conversation, const remit_role_model_call_t *call) {
    for (size_t i = 0; i < conversation->setup.own_tools.len; i++) {
        remit_string name = conversation->setup.own_tools.ptr[i].name;
        if (name.len == call->name.len && !memcmp(name.ptr, call->name.ptr, name.len))
            return conversation->callbacks[i](conversation->brief, remit_json_of(call->arguments));
    }
    return remit_end(remit_fail(remit_format("the role has no tool `%s`", remit_c(call->name))));
}

static inline const char *remit__run_loop(remit_conversation *conversation,
                                          remit_role_model_borrow_conversation_t loop) {
    for (;;) {
        remit_role_model_step_t next;
        REMIT_TRY(remit_role_model_method_conversation_next, loop, &next);
        if (next.tag == REMIT_ROLE_MODEL_STEP_ENDED) {
            if (!next.val.ended.is_err) return remit_c(next.val.ended.val.ok);
            remit_ending = next.val.ended.val.err;
            return NULL;
        }
        if (next.tag == REMIT_ROLE_MODEL_STEP_OWN_CALL) {
            remit_step step = remit__run_own_tool(conversation, &next.val.own_call);
            if (step.kind == REMIT__STEP_END) return step.text;
            bool is_error = step.kind == REMIT__STEP_REFUSE;
            REMIT_TRY(remit_role_model_method_conversation_answer, loop, remit_text(step.text), is_error);
        } else if (conversation->between_turns) {
            remit_step step = conversation->between_turns(conversation->brief, &next.val.between_turns);
            if (step.kind == REMIT__STEP_END) return step.text;
            if (step.kind != REMIT__STEP_GO_ON)
                REMIT_TRY(remit_role_model_method_conversation_say, loop, remit_text(step.text));
        }
    }
}

/* Runs the loop. Returns the task's output, or NULL after setting remit_ending, so remit_work can return the result. */
static inline const char *remit_conversation_run(remit_conversation *conversation) {
    remit_role_model_own_conversation_t loop;
    REMIT_TRY(remit_role_model_static_conversation_start, conversation->brief, &conversation->setup, &loop);
    const char *output = remit__run_loop(conversation, remit_role_model_borrow_conversation(loop));
    remit_role_model_conversation_drop_own(loop);
    return output;
}

#endif
