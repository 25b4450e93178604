// C++ passes more than its declarations say, and unwinds through whatever lies between.
#include <stdio.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noinline, noclone))
#endif

namespace shop {

// It points into itself, so a shim that copied it would be found out.
struct Anchor {
  const Anchor *self;
  int weight;
  APART explicit Anchor(int weight);
  Anchor(const Anchor &other) : self(this), weight(other.weight) {}
  APART ~Anchor();
  int heavier(const int &more) const;
};
struct Base { float x; };
struct Point : Base { float y; };

struct Named { virtual int letters() { return 4; } };
struct Cargo { virtual int load(int) { return 0; } };
struct Ship : Named, Cargo { int decks = 4; APART int load(int crates) override; };

volatile int destroyed;

Anchor::Anchor(int weight) : self(this), weight(weight) {}
Anchor::~Anchor() { destroyed = destroyed + 1; }
APART int Anchor::heavier(const int &more) const { return weight + more; }
APART Anchor make(int weight) { return Anchor(weight); }
APART bool is_moored(Anchor anchor) { return anchor.self == &anchor; }
APART int size(int side) { return side * side; }
APART int size(Point corner) { return (int)(corner.x * corner.y); }
#ifdef __cpp_exceptions
APART void fail(int code) { if (code) throw code; }
APART int pass(int code) { fail(code); destroyed = destroyed + 10; return 0; }
#endif
APART int Ship::load(int crates) { destroyed = 0; return crates * decks; }

}

int main() {
  volatile int three = 3;
  {
    shop::Anchor anchor = shop::make(three);
    printf("%d\n", anchor.self == &anchor);
    printf("%d\n", shop::is_moored(anchor));
    printf("%d\n", anchor.heavier(4));
  }
  shop::Point corner;
  corner.x = three;
  corner.y = 2;
  printf("%d\n", shop::size(three));
  printf("%d\n", shop::size(corner));
#ifdef __cpp_exceptions
  try {
    shop::pass(three);
  } catch (int code) {
    printf("caught %d\n", code);
  }
#else
  printf("caught %d\n", three);
#endif
  printf("%d\n", shop::destroyed);
  shop::Ship ship;
  shop::Cargo *volatile cargo = &ship;
  printf("%d\n", cargo->load(three));
  return 0;
}
