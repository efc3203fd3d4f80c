/* Write a Remit role in C: include this, and define remit_work.
 *
 * The tools are the functions in guest.h, which Remit generates. A role may call those that its role.toml lists. Each
 * returns false with an error when the host refuses. An instance serves one task, so nothing has to be freed.
 * To replace the default bid, define REMIT_OWN_BID and exports_remit_role_role_bid. */
#ifndef REMIT_H
#define REMIT_H

#include "guest.h"
#include "remit_base.h"
#include "remit_conversation.h"
#include "remit_json.h"
#include "remit_judging.h"

/* Returns the output as JSON, or the result of remit_fail. */
const char *remit_work(remit_brief *brief);

/* A role never exits, so nothing would flush what it had printed into a buffer. */
__attribute__((constructor)) static void remit__unbuffer_stdout(void) { setvbuf(stdout, NULL, _IONBF, 0); }

/* The exports are weak, so that several of a role's files can include this header. */

#ifndef REMIT_OWN_BID
__attribute__((weak)) bool exports_remit_role_role_bid(remit_brief *brief, exports_remit_role_role_offer_t *offer,
                                                       remit_string *declined) {
    (void)declined;
    remit_json config = remit_json_of(brief->config);
    offer->cost = remit_json_double(remit_json_get(config, "cost"), 1000);
    offer->confidence = remit_json_double(remit_json_get(config, "confidence"), 0.5);
    return true;
}
#endif

__attribute__((weak)) bool exports_remit_role_role_work(remit_brief *brief, remit_string *output,
                                                        remit_failure *failure) {
    remit_fail("it returned no output");
    const char *json = remit_work(brief);
    if (json) *output = remit__string(json);
    *failure = remit_ending;
    return json != NULL;
}

#endif
