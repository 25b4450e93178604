#ifndef SETJMP_H
#define SETJMP_H

/* Enough for any board's start.S. */
typedef long long jmp_buf[32];

int setjmp(jmp_buf place) __attribute__((returns_twice));
void longjmp(jmp_buf place, int value) __attribute__((noreturn));

#endif
