/* A role that a model drives. The model gets the standard tools of every tool that role.toml lists. */
#include "remit.h"

#pragma clang diagnostic ignored "-Wc23-extensions"
static const unsigned char PROMPT[] = {
#embed "prompt.md" suffix(, )
    '\0'};

const char *remit_work(remit_brief *brief) {
    remit_conversation *conversation = remit_conversation_new(brief, (const char *)PROMPT);
    return remit_conversation_run(conversation);
}
