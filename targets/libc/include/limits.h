/* Tells the compiler's own header that there is no other to look for. */
#define _LIBC_LIMITS_H_
#include_next <limits.h>
