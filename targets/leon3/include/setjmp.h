#ifndef SETJMP_H
#define SETJMP_H

typedef void *jmp_buf[2];

int setjmp(jmp_buf place) __attribute__((returns_twice));
void longjmp(jmp_buf place, int value) __attribute__((noreturn));

#endif
