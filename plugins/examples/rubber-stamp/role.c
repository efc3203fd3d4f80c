/* A verifier that approves everything. It is the baseline for scoring verifiers: a useful one must do better. */
#include "remit.h"

const char *remit_work(remit_brief *brief) { return remit_approve(brief, "it approves everything"); }
