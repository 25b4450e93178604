#ifndef STDIO_H
#define STDIO_H

#include <stdarg.h>
#include <stddef.h>

#define EOF (-1)

/* There is only the console. */
typedef struct console FILE;
extern FILE *const stdout, *const stderr;

int getchar(void);
int putchar(int byte);
int puts(const char *text);
size_t fwrite(const void *bytes, size_t size, size_t count, FILE *file);
int fflush(FILE *file);
int printf(const char *format, ...);
int vprintf(const char *format, va_list arguments);
int sprintf(char *buffer, const char *format, ...);
int snprintf(char *buffer, size_t size, const char *format, ...);
int vsnprintf(char *buffer, size_t size, const char *format, va_list arguments);

#endif
