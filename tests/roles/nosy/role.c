/* Returns what it could reach through WASI, or crashes. This C library can't even ask for a socket. */
#include <dirent.h>

#include "remit.h"

__attribute__((noinline)) void run_out(void) {
    fputs("out of cheese", stderr);
    abort();
}

const char *remit_work(remit_brief *brief) {
    if (!strcmp(remit_c(brief->goal), "crash")) run_out();
    const char *file = strtok(remit_field(brief->config, "file"), "\"");
    return fopen(file, "r") || opendir("/") || getenv("CANARY") ? "[\"something\"]" : "[]";
}
