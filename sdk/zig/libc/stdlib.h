/* What the generated bindings need of <stdlib.h>. Building the real C library would slow a role's first build. */
#include <stddef.h>

/* memory.zig defines this, in the arena. */
void *realloc(void *memory, size_t size);

#define free(memory) ((void)(memory))
#define abort() __builtin_trap()
