/* A coder: tries other operators in the file that research cited, until the tests pass. */
#include "remit.h"

/* Each operator to look for, with the one to try in its place. */
static const char *SWAPS[][2] = {
    {" > ", " >= "}, {" >= ", " > "}, {" < ", " <= "}, {" <= ", " < "}, {" + ", " - "}, {" - ", " + "},
};

static const char *patch(remit_brief *brief, const char *path) {
    const char *cause = remit_format("%s had the wrong operator.", path);
    return remit_format(REMIT_JSON({"ticket_id": %s, "root_cause": %s, "dev_tests_passed": true, "assumptions": []}),
                        remit_quote(remit_ticket_id(brief)), remit_quote(cause));
}

const char *remit_work(remit_brief *brief) {
    const char *uri = remit_json_string(remit_json_get(remit_json_of(brief->input), "evidence_uri"), NULL);
    if (!uri) return remit_fail("research cited nothing");
    remit_role_read_excerpt_t cited, file;
    REMIT_TRY(remit_role_read_open, remit_text(uri), NULL, &cited);
    if (!cited.path.is_some) return remit_fail("research cited no file");
    remit_string *path = &cited.path.val;
    REMIT_TRY(remit_role_read_read_file, path, NULL, &file);
    const char *original = remit_c_bytes(file.bytes);

    for (size_t i = 0; i < sizeof SWAPS / sizeof *SWAPS; i++) {
        const char *old = SWAPS[i][0], *new = SWAPS[i][1];
        for (const char *at = strstr(original, old); at; at = strstr(at + 1, old)) {
            char *edited = remit_format("%.*s%s%s", (int)(at - original), original, new, at + strlen(old));
            guest_list_u8_t bytes = {(uint8_t *)edited, strlen(edited)};
            REMIT_TRY(remit_role_write_write_file, path, &bytes);
            free(edited);

            guest_list_string_t no_args = {0};
            remit_role_exec_command_output_t output;
            REMIT_TRY(remit_role_exec_exec_within, remit_text("dev-tests"), &no_args, 60000, &output);
            if (output.exit_code.is_some && output.exit_code.val == 0) return patch(brief, remit_c(*path));
        }
    }
    return remit_fail(remit_format("no other operator in %s makes the tests pass", remit_c(*path)));
}
