// Exceptions that the C++ library throws, through its own frames and ours.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

namespace {
struct Noisy {
  int number;
  ~Noisy() { std::printf("~%d ", number); }
};

__attribute__((noinline)) int parse(const std::string &text, int depth) {
  Noisy noisy{depth};
  if (depth > 0) return parse(text, depth - 1) + 1;
  return std::vector<int>{4, 5, 6}.at(std::stoi(text));
}
}

int main() {
  for (const char *text : {"1", "x", "7", "99999999999"}) {
    try {
      std::printf("%d\n", parse(text, 2));
    } catch (const std::invalid_argument &error) {
      std::printf("invalid %s\n", error.what());
    } catch (const std::exception &error) {
      std::printf("%.24s\n", error.what());
    }
  }
}
