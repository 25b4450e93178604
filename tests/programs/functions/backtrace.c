/* Unwinds from a function to main, through whatever lies between. */
#include <stdio.h>
#include <unwind.h>

int main(void);
static volatile int found;

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *unused) {
  (void)unused;
  found |= (_Unwind_GetRegionStart(context) | 1) == ((_Unwind_Ptr)main | 1);
  return found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* It calls only a name that starts with an underscore, so its own caller gets a thunk. */
__attribute__((noinline, noclone)) int look_back(int a, int b, int c, int d, int e, int f, int g) {
  _Unwind_Backtrace(visit, NULL);
  return a + b + c + d + e + f + g;
}

int main(void) {
  int sum = look_back(found, 2, 3, 4, 5, 6, 7);
  printf("%d %d\n", sum, found);
  return 0;
}
