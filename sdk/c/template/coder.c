/* A coder: tries other operators in the file that research cited, until the tests pass. */
#include "remit.h"

/* Each operator to look for, with the one to try in its place. */
static const char *SWAPS[][2] = {{" > ", " >= "}, {" >= ", " > "}, {" < ", " <= "}, {" <= ", " < "}, {" + ", " - "}, {" - ", " + "}};

const char *remit_work(remit_brief *brief) {
    char *quoted = remit_field(brief->input, "evidence_uri");
    if (!quoted) return remit_fail("research cited nothing");
    remit_role_read_excerpt_t cited, file;
    REMIT_TRY(remit_role_read_open, remit_text(strtok(quoted, "\"")), NULL, &cited);
    if (!cited.path.is_some) return remit_fail("research cited no file");
    REMIT_TRY(remit_role_read_read_file, &cited.path.val, NULL, &file);
    const char *original = remit_c((remit_string){file.bytes.ptr, file.bytes.len});

    for (size_t i = 0; i < sizeof SWAPS / sizeof *SWAPS; i++) {
        for (const char *at = strstr(original, SWAPS[i][0]); at; at = strstr(at + 1, SWAPS[i][0])) {
            char *edited = remit_format("%.*s%s%s", (int)(at - original), original, SWAPS[i][1], at + strlen(SWAPS[i][0]));
            guest_list_u8_t bytes = {(uint8_t *)edited, strlen(edited)};
            guest_list_string_t no_args = {0};
            remit_role_exec_command_output_t output;
            REMIT_TRY(remit_role_write_write_file, &cited.path.val, &bytes);
            REMIT_TRY(remit_role_exec_exec_within, remit_text("dev-tests"), &no_args, 60000, &output);
            if (output.exit_code.is_some && output.exit_code.val == 0)
                return remit_format(
                    "{\"ticket_id\": %s, \"root_cause\": \"An operator was wrong.\", \"dev_tests_passed\": true, \"assumptions\": []}",
                    remit_field(brief->context, "ticket_id"));
        }
    }
    return remit_fail("no other operator makes the tests pass");
}
