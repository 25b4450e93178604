#include <sqlite3.h>
#include <stdio.h>

static int print_row(void *unused, int count, char **values, char **names) {
  for (int column = 0; column < count; column++) printf("%s=%s ", names[column], values[column]);
  puts("");
  return 0;
}

int main(void) {
  sqlite3 *database;
  char *error = NULL;
  sqlite3_open(":memory:", &database);
  sqlite3_exec(database,
               "create table t(a, b); create index i on t(b);"
               "with recursive c(x) as (select 1 union all select x + 1 from c where x < 50)"
               "  insert into t select x, printf('%x-%.2f', x * x % 97, x / 3.0) from c;"
               "select count(*) n, sum(a) s, max(b) m, date('2020-01-31', '+1 day') d from t group by a % 3;"
               "select missing",
               print_row, NULL, &error);
  puts(error);
  return sqlite3_close(database);
}
