int double_it(int x);

int same_twice(int (*candidate)(int)) { return double_it(7) == 14 && candidate == double_it; }
