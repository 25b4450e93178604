/* Types that only some targets have, and ways of passing that DWARF does not spell out. */
#include <stdio.h>

#define APART __attribute__((noinline, noclone))

typedef union { int *number; char *text; } either __attribute__((transparent_union));
union __attribute__((transparent_union)) marked { int *number; char *text; };
union plain { int number; float real; };
struct nothing {};
struct gap { char first; int : 24; char last; };
struct __attribute__((packed)) snug { long long wide; };
struct loose { long long wide; };
#pragma pack(push, 2)
struct pragmatic { char small; int number; };
#pragma pack(pop)

APART int odd_old(small, real) char small; float real; { return small + (real > 2); }
APART int odd_transparent(either a, union marked b) { return *a.number + *b.number; }
APART int odd_union(union plain value) { return value.number; }
APART int odd_empty(int before, struct nothing none, int after) { (void)none; return before - after; }
APART int odd_gap(struct gap value) { return value.first + value.last; }
APART int odd_snug(int first, struct snug value, int last) { return first + (int)value.wide + last; }
APART int odd_loose(int first, struct loose value, int last) { return first + (int)value.wide + last; }
APART int odd_pragma(struct pragmatic value) { return value.small + value.number; }
APART float _Complex odd_complex(float _Complex value) { return ~value; }
#ifdef __x86_64__
APART long double odd_extended(long double a, int b) { return a * b; }
APART __int128 odd_wide(int a, __int128 b) { return a * b; }
#endif

int main(void) {
  static int five = 5;
  printf("%d\n", odd_old('a', 2.5));
  printf("%d\n", odd_transparent(&five, &five));
  printf("%d\n", odd_union((union plain){.number = 0}));
  printf("%d\n", odd_empty(9, (struct nothing){}, 2));
  printf("%d\n", odd_gap((struct gap){1, 2}));
  printf("%d\n", odd_snug(1, (struct snug){20}, 300));
  printf("%d\n", odd_loose(1, (struct loose){20}, 300));
  printf("%d\n", odd_pragma((struct pragmatic){1, 70000}));
  printf("%d\n", __imag__ odd_complex(1.0f + 2.0fi) < 0);
#ifdef __x86_64__
  printf("%Lg\n", odd_extended(1.5L, 3));
  printf("%d\n", (int)odd_wide(-3, 7));
#endif
  return 0;
}
