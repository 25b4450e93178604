// The standard library brings DWARF that lists fewer parameters than its functions have.
#include <cstdio>
#include <map>
#include <sstream>
#include <string>

struct Farewell {
  const char *text;
  ~Farewell() { std::puts(text); }
} farewell{"bye"};

int main(int count, char **) {
  std::map<std::string, int> numbers{{"one", count}};
  std::ostringstream line;
  line << numbers.at("one");
  try {
    numbers.at("two");
  } catch (const std::out_of_range &) {
    line << " missing";
  }
  std::puts(line.str().c_str());
}
