#include <stdio.h>
#include <stdlib.h>

#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) \
    ((condition) ? (void)0 : (printf("%s:%d: %s is false\n", __FILE__, __LINE__, #condition), abort()))
#endif
