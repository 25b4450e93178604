/* Loads the libraries that its arguments name and calls each. With UNLOADS it closes each again,
 * and prints by how many its mappings grew after the first. */
#include <dlfcn.h>
#include <stdio.h>

static int mappings(void) {
  FILE *list = fopen("/proc/self/maps", "r");
  int lines = 0;
  for (int byte; (byte = getc(list)) != EOF;) lines += byte == '\n';
  fclose(list);
  return lines;
}

int main(int argc, char **argv) {
  int first = 0;
  for (int index = 1; index < argc; index++) {
    void *library = dlopen(argv[index], RTLD_NOW);
    if (library == NULL) return puts(dlerror()), 1;
    ((int (*)(int))dlsym(library, "api"))(index);
    if (UNLOADS) dlclose(library);
    if (index == 1) first = mappings();
  }
  if (UNLOADS) printf("%d\n", mappings() - first);
  return 0;
}
