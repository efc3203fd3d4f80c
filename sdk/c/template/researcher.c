/* A researcher: cites the function that the ticket names. */
#include <ctype.h>

#include "remit.h"

const char *remit_work(remit_brief *brief) {
    const char *goal = remit_c(brief->goal);
    for (const char *end = strchr(goal, '('); end; end = strchr(end + 1, '(')) {
        const char *start = end;
        while (start > goal && (isalnum((unsigned char)start[-1]) || start[-1] == '_')) start--;
        const char *name = remit_format("%.*s", (int)(end - start), start);

        remit_role_read_hits_t found;
        REMIT_TRY(remit_role_read_search, remit_text(remit_format("\\b%s\\s*\\(", name)), NULL, &found);
        for (remit_role_read_hit_t *hit = found.hits.ptr; *name && hit < found.hits.ptr + found.hits.len; hit++) {
            if (strstr(remit_c(hit->path), "test")) continue;
            remit_role_read_span_t lines = {hit->line, hit->line + 15};
            remit_role_read_excerpt_t excerpt;
            REMIT_TRY(remit_role_read_read_file, &hit->path, &lines, &excerpt);
            const char *cause = remit_format("The ticket names %s, at %s:%u.", name, remit_c(hit->path), hit->line);
            const char *uri = remit_c(excerpt.uri);
            return remit_format(REMIT_JSON({"ticket_id": %s, "root_cause": %s, "evidence_uri": %s, "confidence": 0.5,
                                            "severity": "medium"}),
                                remit_quote(remit_ticket_id(brief)), remit_quote(cause), remit_quote(uri));
        }
    }
    return remit_fail("the ticket names no function; write one like `pages()`");
}
