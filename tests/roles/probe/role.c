/* A verifier that uses all of remit_conversation, and calls each tool that a verifier may hold. It is written once in
 * each language, and each must send its model the same requests. */
#include <ctype.h>

#include "remit.h"

static const char *TEXT = REMIT_JSON(
    {"type": "object", "properties": {"text": {"type": "string", "description": "Any text."}}, "required": ["text"]});
static const char *NOTHING = REMIT_JSON({"type": "object", "properties": {}, "required": []});

static char *trim_end(char *text) {
    for (size_t len = strlen(text); len && isspace((unsigned char)text[len - 1]); len--) text[len - 1] = '\0';
    return text;
}

static const char *or_dash(guest_option_string_t path) { return path.is_some ? remit_c(path.val) : "-"; }

/* Says what the tools give, one fact a line. */
static const char *facts(remit_brief *brief) {
    remit_buffer lines = {0};
    remit_buffer_format(&lines, "job %s\n", remit_c(brief->job));

    remit_role_eval_list_changed_file_t files;
    REMIT_TRY(remit_role_eval_hunks, &files);
    for (size_t i = 0; i < files.len; i++) {
        remit_role_eval_changed_file_t *file = &files.ptr[i];
        remit_buffer_format(&lines, "file %s %s\n", or_dash(file->old_path), or_dash(file->new_path));
        for (remit_lines line = remit_removed_lines(file); remit_next_line(&line);)
            remit_buffer_format(&lines, "removed %u %s\n", line.number, remit_c(line.text));
        for (remit_lines line = remit_added_lines(file); remit_next_line(&line);)
            remit_buffer_format(&lines, "added %u %s\n", line.number, remit_c(line.text));
    }
    remit_role_eval_list_check_t checks;
    REMIT_TRY(remit_role_eval_run_checks, &checks);
    for (size_t i = 0; i < checks.len; i++) {
        const char *result = checks.ptr[i].passed ? "passed" : "failed";
        remit_buffer_format(&lines, "check %s %s\n", remit_c(checks.ptr[i].name), result);
    }

    remit_role_read_span_t first_line = {1, 1};
    remit_role_read_excerpt_t before, after, missing;
    REMIT_TRY(remit_role_read_read_base, remit_text("shop.sh"), &first_line, &before);
    REMIT_TRY(remit_role_read_read_text, remit_text("shop.sh"), NULL, &after);
    remit_buffer_format(&lines, "base %s\n", trim_end(remit_c_bytes(before.bytes)));
    remit_string citation;
    remit_role_task_cite(&after.uri, &citation);
    remit_buffer_format(&lines, "now %u lines, cited as %s\n", after.total_lines, remit_c(citation));
    guest_list_string_t paths;
    REMIT_TRY(remit_all_files, remit_text("*.sh"), &paths);
    remit_buffer_append(&lines, "files ");
    for (size_t i = 0; i < paths.len; i++) remit_buffer_format(&lines, "%s%s", i ? " " : "", remit_c(paths.ptr[i]));
    remit_buffer_append(&lines, "\n");
    remit_role_read_hits_t found;
    REMIT_TRY(remit_role_read_search, remit_text("double"), remit_text("shop.sh"), &found);
    for (size_t i = 0; i < found.hits.len; i++)
        remit_buffer_format(&lines, "hit %s %u\n", remit_c(found.hits.ptr[i].path), found.hits.ptr[i].line);
    remit_role_read_document_t document;
    REMIT_TRY(remit_role_read_read_document, remit_text("notes/cut.pdf"), NULL, &document);
    remit_buffer_format(&lines, "document %s %s\n", remit_c(document.place.val), remit_c(document.unread.val.cause));
    remit_role_read_unread_list_t unread;
    REMIT_TRY(remit_role_read_unread_sources, &unread);
    remit_buffer_format(&lines, "unread %s\n", remit_c(unread.sources.ptr[0].path));
    remit_role_read_passages_t passages;
    REMIT_TRY(remit_role_read_search_documents, remit_text("naïve"), NULL, 0, &passages);
    remit_buffer_format(&lines, "passages %u\n", (unsigned)passages.passages.len);
    remit_role_read_quotes_t quotes;
    REMIT_TRY(remit_role_read_find_quotes, remit_text("naive"), remit_text(""), 1, &quotes);
    remit_buffer_format(&lines, "quote %s %u\n", remit_c(quotes.quotes.ptr[0].value), quotes.quotes.ptr[0].score);
    remit_error refusal;
    if (!remit_role_read_read_base(remit_text("missing.txt"), NULL, &missing, &refusal))
        remit_buffer_format(&lines, "refused %s\n", remit_c(refusal.message));

    guest_list_string_t args = {remit_text("wörld"), 1};
    remit_role_exec_command_output_t greeting;
    REMIT_TRY(remit_role_exec_exec, remit_text("greet"), &args, &greeting);
    int exit_code = greeting.exit_code.is_some ? greeting.exit_code.val : -1;
    remit_buffer_format(&lines, "exec %d %s\n", exit_code, trim_end(remit_c(greeting.text)));

    remit_role_mcp_list_tool_t tools;
    remit_role_mcp_tools(&tools);
    for (size_t i = 0; i < tools.len; i++) {
        remit_role_mcp_answer_t answer;
        REMIT_TRY(remit_role_mcp_call, &tools.ptr[i].name, remit_text(REMIT_JSON({"text":"hello"})), &answer);
        remit_json text = remit_json_get(remit_json_at(remit_json_of(answer.content), 0), "text");
        remit_buffer_format(&lines, "mcp %s %s\n", remit_c(tools.ptr[i].name), remit_json_string(text, ""));
    }
    remit_role_fetch_page_t page;
    if (!remit_role_fetch_get(remit_text("https://example.invalid/"), &page, &refusal))
        remit_buffer_format(&lines, "refused %s\n", remit_c(refusal.message));
    bool claimed;
    if (!remit_role_board_claim(remit_text(""), &claimed, &refusal))
        remit_buffer_format(&lines, "refused %s\n", remit_c(refusal.message));
    remit_role_mail_option_envelope_t mail;
    REMIT_TRY(remit_role_mail_receive, &(uint64_t){0}, &mail);
    remit_buffer_format(&lines, "mail %s", mail.is_some ? remit_c(mail.val.topic) : "none");
    remit_role_task_progress(remit_text("toured"));
    return remit_buffer_text(&lines);
}

static const char *reject(remit_brief *brief, const char *text) {
    REMIT_TRY(remit_role_verdict_comment, remit_text("shop.sh"), 1, remit_text("It was right before."), true);
    REMIT_TRY(remit_role_verdict_comment, remit_text("shop.sh"), 1, remit_text(text), false);
    return remit_reject(brief, "acceptance", text, "it is undone");
}

static remit_step echo(remit_brief *brief, remit_json arguments) {
    const char *text = remit_json_string(remit_json_get(arguments, "text"), "");
    return *text ? remit_say(remit_format("you said %s", text)) : remit_refuse("there is nothing to say");
}

static remit_step tour(remit_brief *brief, remit_json arguments) { return remit_say(facts(brief)); }

static remit_step veto(remit_brief *brief, remit_json arguments) {
    return remit_end(reject(brief, remit_json_string(remit_json_get(arguments, "text"), "")));
}

static remit_step step_in(remit_brief *brief, const remit_turn *turn) {
    if (!strcmp(remit_c(turn->text), "I am lost.")) return remit_end(remit_impossible("the model is lost"));
    if (turn->number != 1) return remit_go_on();
    remit_buffer note = {0};
    remit_buffer_append(&note, "In turn 1 you called: ");
    for (size_t i = 0; i < turn->calls.len; i++)
        remit_buffer_format(&note, "%s%s", i ? " " : "", remit_c(turn->calls.ptr[i].name));
    return remit_say(remit_buffer_text(&note));
}

const char *remit_work(remit_brief *brief) {
    printf("first line\n");
    printf("second line\n");
    fprintf(stderr, "third line\n");
    remit_conversation *conversation = remit_conversation_new(brief, "You are a probe.");
    remit_conversation_background(conversation, "house_rules", remit_quote("Be brief."));
    remit_conversation_knowing(conversation, "numbers", "[1, 2, 3]");
    remit_conversation_own_tool(conversation, "echo", "Say a text back.", TEXT, echo);
    remit_conversation_own_tool(conversation, "tour", "Call each tool.", NOTHING, tour);
    remit_conversation_own_tool(conversation, "veto", "Reject the change.", TEXT, veto);
    remit_conversation_between_turns(conversation, step_in);
    return remit_conversation_run(conversation);
}
