#include <stdint.h>

enum place { EARLY, INIT, INTEGER_TASK, INTERRUPT, RAISED, UNRECORDED, LATE };

void stamp(enum place place, uint64_t uptime_ns) { (void)place, (void)uptime_ns; }
