volatile int last;
int leaf(int line) { last = line; return line + 1; }
int hook(int line) { last = line; return line + 2; }
