/* Leaves traced calls as a C++ exception does, but needs only libgcc. Compile with -fexceptions. */
#include <stdio.h>
#include <stdlib.h>
#include <unwind.h>

#define APART __attribute__((noipa))

static struct _Unwind_Exception exception;
static volatile int three = 3;

#ifdef __arm__
#define CLASS char *
#else
#define CLASS _Unwind_Exception_Class
/* Only ARM's unwinder finds its tables by itself. */
extern const char __eh_frame_start[];
void __register_frame_info(const void *tables, void *room);
#endif

static _Unwind_Reason_Code go_on(int version, _Unwind_Action actions, CLASS class, struct _Unwind_Exception *thrown,
                                 struct _Unwind_Context *context, void *unused) {
  return _URC_NO_REASON;
}

/* It calls only a name that starts with an underscore, so its own caller gets a thunk. */
__attribute__((noinline, noclone)) int deep_throw(int a, int b, int c, int d, int e, int f, int g, int h, int i) {
  if (a) _Unwind_ForcedUnwind(&exception, go_on, NULL);
  return a + b + c + d + e + f + g + h + i;
}

static void show(int *value) { printf("%d\n", *value); }

APART int deep_variadic(int count, ...) {
  __attribute__((cleanup(show))) int kept = count * 5;
  return deep_throw(count, three, 3, 4, 5, 6, 7, 8, 9) + 1;
}

APART int deep_plain(int value) {
  __attribute__((cleanup(show))) int kept = value * 7;
  return deep_variadic(value, 2, 3, 4, 5, 6, 7, 8, 9, 10) + 1;
}

static void finish(int *value) { exit(*value); }

int main(void) {
#ifndef __arm__
  static void *room[16];
  __register_frame_info(__eh_frame_start, room);
#endif
  __attribute__((cleanup(finish))) int kept = three * 11;
  deep_plain(three);
  puts("not unwound");
  return 0;
}
