/* What the generated bindings need of <string.h>. Zig's runtime defines these. */
#include <stddef.h>

void *memcpy(void *to, const void *from, size_t size);
size_t strlen(const char *text);
