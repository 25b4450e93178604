int work(int who, int step) { return who + step; }
int in_handler(int count) { return count; }
