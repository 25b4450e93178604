/* Debian has no C library for bare SPARC. This is enough of <stdio.h> for the examples and tests:
 * the conversions c, d, i, u, o, x, X, p, s and f, with widths, precisions and the flags - and 0. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The console, or a buffer that keeps what fits. */
struct sink {
    bool console;
    char *buffer;
    size_t size, count;
};

struct style {
    bool left, zeros;
    int width, precision;
};

FILE *const stdout, *const stderr;

static void emit(struct sink *sink, char byte)
{
    if (sink->console)
        putchar(byte);
    else if (sink->count + 1 < sink->size)
        sink->buffer[sink->count] = byte;
    sink->count++;
}

static void emit_field(struct sink *sink, struct style style, const char *prefix, const char *text,
                       int length)
{
    int padding = style.width - length;
    for (const char *byte = prefix; *byte; byte++)
        padding--;
    for (; !style.left && !style.zeros && padding > 0; padding--)
        emit(sink, ' ');
    while (*prefix)
        emit(sink, *prefix++);
    for (; !style.left && padding > 0; padding--)
        emit(sink, '0');
    while (length-- > 0)
        emit(sink, *text++);
    for (; padding > 0; padding--)
        emit(sink, ' ');
}

/* Writes at least `least` digits that end at `end`, and returns their start. */
static char *digits(char *end, uint64_t value, char conversion, int least)
{
    unsigned base = conversion == 'o' ? 8 : conversion == 'x' || conversion == 'X' ? 16 : 10;
    const char *alphabet = conversion == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    for (; value || least > 0; least--, value /= base)
        *--end = alphabet[value % base];
    return end;
}

static void emit_integer(struct sink *sink, struct style style, const char *prefix, uint64_t value,
                         char conversion)
{
    char text[32], *end = text + sizeof text;
    int least = style.precision < 0 ? 1 : style.precision > 32 ? 32 : style.precision;
    char *start = digits(end, value, conversion, least);
    emit_field(sink, style, prefix, start, end - start);
}

/* Right for magnitudes below 2^64, with up to 15 decimals. */
static void emit_fixed(struct sink *sink, struct style style, double value)
{
    int decimals = style.precision < 0 ? 6 : style.precision > 15 ? 15 : style.precision;
    double magnitude = __builtin_fabs(value), scale = 1;
    for (int i = 0; i < decimals; i++)
        scale *= 10;
    uint64_t whole = magnitude, fraction = (magnitude - whole) * scale + 0.5;
    char text[40], *end = text + sizeof text, *start = end;
    if (fraction >= scale)
        whole++, fraction = 0;
    if (decimals) {
        start = digits(end, fraction, 'u', decimals);
        *--start = '.';
    }
    start = digits(start, whole, 'u', 1);
    emit_field(sink, style, value < 0 ? "-" : "", start, end - start);
}

static int number(const char **format, va_list *arguments)
{
    int value = 0;
    if (**format == '*') {
        ++*format;
        return va_arg(*arguments, int);
    }
    while (**format >= '0' && **format <= '9')
        value = 10 * value + *(*format)++ - '0';
    return value;
}

static const char *convert(struct sink *sink, const char *format, va_list *arguments)
{
    struct style style = {.precision = -1};
    int longs = 0;
    for (; *format == '-' || *format == '0'; format++)
        *(*format == '-' ? &style.left : &style.zeros) = true;
    style.width = number(&format, arguments);
    if (*format == '.') {
        format++;
        style.precision = number(&format, arguments);
    }
    for (; *format == 'l' || *format == 'h' || *format == 'z'; format++)
        longs += *format != 'h';
    bool is_wide = longs * sizeof(long) >= 8;

    switch (*format) {
    case 'd':
    case 'i': {
        int64_t value = is_wide ? va_arg(*arguments, int64_t) : va_arg(*arguments, int);
        emit_integer(sink, style, value < 0 ? "-" : "", value < 0 ? -(uint64_t)value : (uint64_t)value, 'u');
        break;
    }
    case 'u':
    case 'o':
    case 'x':
    case 'X': {
        uint64_t value = is_wide ? va_arg(*arguments, uint64_t) : va_arg(*arguments, unsigned);
        emit_integer(sink, style, "", value, *format);
        break;
    }
    case 'p':
        emit_integer(sink, style, "0x", (uintptr_t)va_arg(*arguments, void *), 'x');
        break;
    case 'f':
        emit_fixed(sink, style, va_arg(*arguments, double));
        break;
    case 'c':
        emit_field(sink, style, "", &(char){va_arg(*arguments, int)}, 1);
        break;
    case 's': {
        const char *text = va_arg(*arguments, const char *);
        int length = 0;
        while (length != style.precision && text[length])
            length++;
        emit_field(sink, style, "", text, length);
        break;
    }
    case '\0':
        return format;
    default:
        emit(sink, *format);
    }
    return format + 1;
}

static int print(struct sink sink, const char *format, va_list arguments)
{
    /* Where a va_list is an array, a parameter is no va_list to point at. */
    va_list rest;
    va_copy(rest, arguments);
    while (*format) {
        if (*format == '%')
            format = convert(&sink, format + 1, &rest);
        else
            emit(&sink, *format++);
    }
    va_end(rest);
    if (sink.size)
        sink.buffer[sink.count < sink.size ? sink.count : sink.size - 1] = '\0';
    return sink.count;
}

int vsnprintf(char *buffer, size_t size, const char *format, va_list arguments)
{
    return print((struct sink){.buffer = buffer, .size = size}, format, arguments);
}

int vprintf(const char *format, va_list arguments)
{
    return print((struct sink){.console = true}, format, arguments);
}

#define RETURN_WITH_ARGUMENTS(call) \
    va_list arguments;              \
    va_start(arguments, format);    \
    int count = call;               \
    va_end(arguments);              \
    return count

int snprintf(char *buffer, size_t size, const char *format, ...)
{
    RETURN_WITH_ARGUMENTS(vsnprintf(buffer, size, format, arguments));
}

int sprintf(char *buffer, const char *format, ...)
{
    RETURN_WITH_ARGUMENTS(vsnprintf(buffer, SIZE_MAX, format, arguments));
}

int printf(const char *format, ...)
{
    RETURN_WITH_ARGUMENTS(vprintf(format, arguments));
}

size_t fwrite(const void *bytes, size_t size, size_t count, FILE *file)
{
    (void)file;
    for (size_t i = 0; i < size * count; i++)
        putchar(((const char *)bytes)[i]);
    return count;
}

int puts(const char *text)
{
    while (*text)
        putchar(*text++);
    return putchar('\n');
}

int fflush(FILE *file)
{
    (void)file;
    return 0;
}
