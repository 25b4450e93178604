/* Debian's SPARC compiler has no 32-bit libgcc. These are the routines that ordinary C calls. */
#include <stdint.h>

/* Calls of these appear only after link-time optimisation. */
#define HELPER __attribute__((used))

static const double WORD = 4294967296.0;

static uint64_t divide(uint64_t dividend, uint64_t divisor, uint64_t *remainder)
{
    if (!((dividend | divisor) >> 32)) {
        *remainder = (uint32_t)dividend % (uint32_t)divisor;
        return (uint32_t)dividend / (uint32_t)divisor;
    }
    uint64_t rest = 0;
    for (int bit = 0; bit < 64; bit++) {
        int carry = rest >> 63;
        rest = rest << 1 | dividend >> 63;
        dividend <<= 1;
        if (carry || rest >= divisor) {
            rest -= divisor;
            dividend |= 1;
        }
    }
    *remainder = rest;
    return dividend;
}

static uint64_t negated_if(int negative, uint64_t value)
{
    return negative ? -value : value;
}

HELPER uint64_t __udivdi3(uint64_t a, uint64_t b)
{
    uint64_t remainder;
    return divide(a, b, &remainder);
}

HELPER uint64_t __umoddi3(uint64_t a, uint64_t b)
{
    uint64_t remainder;
    divide(a, b, &remainder);
    return remainder;
}

HELPER int64_t __divdi3(int64_t a, int64_t b)
{
    return negated_if((a ^ b) < 0, __udivdi3(negated_if(a < 0, a), negated_if(b < 0, b)));
}

HELPER int64_t __moddi3(int64_t a, int64_t b)
{
    return negated_if(a < 0, __umoddi3(negated_if(a < 0, a), negated_if(b < 0, b)));
}

HELPER uint64_t __ashldi3(uint64_t value, int count)
{
    while (count--)
        value <<= 1;
    return value;
}

HELPER uint64_t __lshrdi3(uint64_t value, int count)
{
    while (count--)
        value >>= 1;
    return value;
}

HELPER int64_t __ashrdi3(int64_t value, int count)
{
    while (count--)
        value >>= 1;
    return value;
}

HELPER int __clzsi2(uint32_t value)
{
    int count = 32;
    for (; value; value >>= 1)
        count--;
    return count;
}

HELPER int __popcountsi2(uint32_t value)
{
    int count = 0;
    for (; value; value >>= 1)
        count += value & 1;
    return count;
}

HELPER int __ctzsi2(uint32_t value)
{
    return __popcountsi2(~value & (value - 1));
}

HELPER uint32_t __bswapsi2(uint32_t value)
{
    return value << 24 | (value & 0xFF00) << 8 | (value >> 8 & 0xFF00) | value >> 24;
}

HELPER uint64_t __bswapdi2(uint64_t value)
{
    return (uint64_t)__bswapsi2(value) << 32 | __bswapsi2(value >> 32);
}

HELPER double __floatundidf(uint64_t value)
{
    return (uint32_t)(value >> 32) * WORD + (uint32_t)value;
}

HELPER double __floatdidf(int64_t value)
{
    return (int32_t)(value >> 32) * WORD + (uint32_t)value;
}

HELPER uint64_t __fixunsdfdi(double value)
{
    uint32_t high = value / WORD;
    return (uint64_t)high << 32 | (uint32_t)(value - high * WORD);
}

HELPER int64_t __fixdfdi(double value)
{
    return negated_if(value < 0, __fixunsdfdi(__builtin_fabs(value)));
}

/* These two may round twice. */
HELPER float __floatdisf(int64_t value)
{
    volatile double wide = __floatdidf(value);
    return wide;
}

HELPER float __floatundisf(uint64_t value)
{
    volatile double wide = __floatundidf(value);
    return wide;
}
