/* Static probes. Include <tld.h>, not this.
 *
 * A site copies its arguments, and calls the weak symbol `__tld_probe.PROVIDER.NAME` if there is
 * one. tld defines that symbol from what the site says of itself in the section .tld.probes.
 *
 * SPDX-License-Identifier: BSD-2-Clause
 */
#ifndef TLD_PROBE_H
#define TLD_PROBE_H

#include "arguments.h"

/* TLD_PROBE(provider, name, LEVEL, arguments...)
 *
 * Up to 12 arguments: integers, enums, bools, floats, pointers and strings. Each is evaluated once,
 * from left to right, whether or not anything records it.
 *
 * The words are quoted and pasted here, before a macro such as DEBUG or linux can replace one. */
#define TLD_PROBE(provider, name, ...) \
  TLD_SITE(#provider, #name, "0", #__VA_ARGS__, TLD_LEVEL_##__VA_ARGS__)

#define TLD_LEVEL(number, upper, lower) \
  TLD_LEVEL_##upper = number, TLD_LEVEL_TRACE_##upper = number, TLD_LEVEL_##number = number, \
  TLD_LEVEL_##lower = number, TLD_LEVEL_trace_##lower = number
#define TLD_SCOPE(number, upper, lower) \
  TLD_LEVEL_DEBUG_##upper = number, TLD_LEVEL_TRACE_DEBUG_##upper = number, \
  TLD_LEVEL_debug_##lower = number, TLD_LEVEL_trace_debug_##lower = number
enum tld_level {
  TLD_LEVEL(0, EMERG, emerg),
  TLD_LEVEL(1, ALERT, alert),
  TLD_LEVEL(2, CRIT, crit),
  TLD_LEVEL(3, ERR, err),
  TLD_LEVEL(4, WARNING, warning),
  TLD_LEVEL(5, NOTICE, notice),
  TLD_LEVEL(6, INFO, info),
  TLD_LEVEL(7, SYSTEM, system), TLD_SCOPE(7, SYSTEM, system),
  TLD_LEVEL(8, PROGRAM, program), TLD_SCOPE(8, PROGRAM, program),
  TLD_LEVEL(9, PROCESS, process), TLD_SCOPE(9, PROCESS, process),
  TLD_LEVEL(10, MODULE, module), TLD_SCOPE(10, MODULE, module),
  TLD_LEVEL(11, UNIT, unit), TLD_SCOPE(11, UNIT, unit),
  TLD_LEVEL(12, FUNCTION, function), TLD_SCOPE(12, FUNCTION, function),
  TLD_LEVEL(13, DEFAULT, default), TLD_SCOPE(13, LINE, line),
  TLD_LEVEL(14, VERBOSE, verbose),
  TLD_LEVEL(15, DEBUG, debug)
};
#undef TLD_LEVEL
#undef TLD_SCOPE

/* The first of `...` is the level. `written` is their text. */
#define TLD_SITE(provider, name, semaphore, written, ...) \
  do { \
    TLD_EACH(TLD_COPY_ARGUMENT, TLD_NOTHING, , __VA_ARGS__) \
    void (*tld_recorder_)(void); \
    TLD_USDT(provider, name, semaphore, __VA_ARGS__) \
    TLD_FIND(tld_recorder_, "__tld_probe." provider "." name); \
    if (__builtin_expect(!!tld_recorder_, 0)) { \
      TLD_DESCRIBE(provider, name, TLD_QUOTE(__LINE__), written, __VA_ARGS__) \
      TLD_CAST_POINTER(void (*)(TLD_EACH(TLD_ARGUMENT_TYPE, TLD_COMMA, void, __VA_ARGS__)), \
                       tld_recorder_)(TLD_EACH(TLD_ARGUMENT, TLD_COMMA, , __VA_ARGS__)); \
    } \
  } while (0)

#define TLD_ARGUMENT(index, value) tld_argument##index##_
#define TLD_ARGUMENT_TYPE(index, value) TLD_TYPE_OF(tld_argument##index##_)
#define TLD_COPY_ARGUMENT(index, value) TLD_COPY(tld_argument##index##_, value)
#define TLD_SIZE(variable) TLD_CAST(int, sizeof(TLD_TYPE_OF(variable)))
#define TLD_FIRST(first, ...) first
#define TLD_QUOTE(text) TLD_QUOTE_AS_IS(text)
#define TLD_QUOTE_AS_IS(text) #text

/* Without `inline`, GCC takes each directive for an instruction when it decides what to inline. */
#if __GNUC__ >= 9
#define TLD_ASM __asm__ __inline__
#else
#define TLD_ASM __asm__
#endif

/* RTEMS's linker scripts, but for SPARC's, may refuse a section that they do not know. */
#if defined(__rtems__) && !defined(__sparc__)
#define TLD_PUSH_SECTION ".pushsection .tld.probes, \"e\"\n"
#else
#define TLD_PUSH_SECTION ".pushsection .tld.probes, \"\"\n"
#endif

/* Two entries of five strings each. The user's text is in a statement without operands, where a
 * percent sign means nothing. %n prints a number negated, and on every CPU without a prefix.
 * The symbol betrays a probe whose entries were made by LTO and then discarded. */
#define TLD_DESCRIBE(provider, name, line, written, ...) \
  TLD_ASM __volatile__(TLD_PUSH_SECTION \
                       ".asciz \"names\", \"" provider "\", \"" name "\"\n" \
                       ".ascii " TLD_QUOTE(__FILE__) "\n" \
                       ".asciz \":" line "\", " TLD_QUOTE(written) "\n" \
                       ".popsection\n" \
                       ".set \"__tld_site." provider "." name "\", 0"); \
  TLD_ASM __volatile__(TLD_PUSH_SECTION \
                       ".asciz \"types\", \"" provider "\", \"" name "\", \"" line "\", \"%n0" \
                       TLD_EACH(TLD_CODE_TEXT, TLD_NOTHING, , __VA_ARGS__) "\"\n" \
                       ".popsection" \
                       : \
                       : "n"(-TLD_FIRST(__VA_ARGS__, ~)) \
                         TLD_EACH(TLD_CODE_OPERAND, TLD_NOTHING, , __VA_ARGS__));
#define TLD_CODE_TEXT(index, value) " %n[code" #index "]"
#define TLD_CODE_OPERAND(index, value) \
  , [code##index] "n"(-(TLD_KIND(tld_argument##index##_) + TLD_SIZE(tld_argument##index##_)))

/* Loads the address of a weak symbol. C can declare one too, but not in every C++ scope, and not
 * with a hyphen in its name. */
#if defined(__x86_64__) && defined(__LP64__)
#define TLD_LOAD(symbol) "{movq " symbol "@GOTPCREL(%%rip), %0|mov %0, [rip + " symbol "@GOTPCREL]}"
#elif defined(__arm__) && !defined(__pic__) && (__ARM_ARCH_ISA_THUMB == 2 || __ARM_ARCH >= 7)
#define TLD_LOAD(symbol) "movw %0, #:lower16:" symbol "\nmovt %0, #:upper16:" symbol
#elif defined(__arm__) && !defined(__pic__)
#define TLD_LOAD(symbol) "ldr %0, 991f\nb 992f\n.balign 4\n991: .word " symbol "\n992:"
#elif defined(__riscv) && !defined(__pic__) && __riscv_xlen == 32
#define TLD_LOAD(symbol) "lui %0, %%hi(" symbol ")\naddi %0, %0, %%lo(" symbol ")"
#elif defined(__sparc__) && !defined(__pic__) && !defined(__arch64__)
#define TLD_LOAD(symbol) "sethi %%hi(" symbol "), %0\nor %0, %%lo(" symbol "), %0"
#elif defined(__powerpc__) && !defined(__pic__) && !defined(__powerpc64__)
#define TLD_LOAD(symbol) "lis %0, " symbol "@h\nori %0, %0, " symbol "@l"
#elif defined(__aarch64__) && !defined(__pic__) && defined(__LP64__)
/* Zero may be too far for an address that is relative to the code's. */
#define TLD_LOAD(symbol) \
  "movz %0, #:abs_g3:" symbol "\nmovk %0, #:abs_g2_nc:" symbol "\nmovk %0, #:abs_g1_nc:" symbol "\nmovk %0, #:abs_g0_nc:" symbol
#endif

/* clang 14 does not say that a bare PowerPC has ELF. */
#if !defined(__ELF__) && !(defined(__powerpc__) && !defined(_AIX))
#undef TLD_DESCRIBE
#define TLD_DESCRIBE(...)
#define TLD_FIND(variable, symbol) variable = 0
#elif defined(TLD_LOAD)
#define TLD_FIND(variable, symbol) \
  __asm__(".weak \"" symbol "\"\n.hidden \"" symbol "\"\n" TLD_LOAD("\"" symbol "\"") : "=r"(variable))
#else
#define TLD_FIND(variable, symbol) TLD_FIND_NUMBERED(variable, symbol, __COUNTER__)
#define TLD_FIND_NUMBERED(variable, symbol, number) TLD_FIND_DECLARED(variable, symbol, number)
#define TLD_FIND_DECLARED(variable, symbol, number) \
  { \
    extern void tld_recorder##number##_(void) __asm__(symbol) __attribute__((weak)); \
    variable = tld_recorder##number##_; \
  }
#endif

#if defined(__linux__) && defined(__x86_64__) && defined(__LP64__)
/* A USDT probe is a nop, and a note of type 3 from "stapsdt". The note holds the addresses of the
 * nop, of .stapsdt.base and of the semaphore, then the provider, the name, and SIZE@PLACE for each
 * argument, with a negative size if it is signed. Values are in integer registers, which every tool
 * can read. The empty relocation keeps the base from a linker that collects garbage. */
#define TLD_USDT(provider, name, semaphore, ...) \
  { \
    TLD_EACH(TLD_DECLARE_WORD, TLD_NOTHING, , __VA_ARGS__) \
    TLD_EACH(TLD_FILL_WORD, TLD_NOTHING, , __VA_ARGS__) \
    TLD_ASM __volatile__(".ifndef _.stapsdt.base\n" \
                         ".pushsection .stapsdt.base, \"aG\", @progbits, .stapsdt.base, comdat\n" \
                         ".weak _.stapsdt.base\n" \
                         ".hidden _.stapsdt.base\n" \
                         "_.stapsdt.base: .byte 0\n" \
                         ".popsection\n" \
                         ".endif\n" \
                         "990: nop\n" \
                         ".reloc 990b, R_X86_64_NONE, _.stapsdt.base\n" \
                         ".pushsection .note.stapsdt, \"?\", @note\n" \
                         ".balign 4\n" \
                         ".long 8, 992f - 991f, 3\n" \
                         ".asciz \"stapsdt\"\n" \
                         "991: .quad 990b, _.stapsdt.base, " semaphore "\n" \
                         ".asciz \"" provider "\", \"" name "\", \"" \
                         TLD_EACH(TLD_WORD_TEXT, TLD_SPACE, , __VA_ARGS__) "\"\n" \
                         "992: .balign 4\n" \
                         ".popsection" \
                         : \
                         : TLD_EACH(TLD_WORD_OPERANDS, TLD_COMMA, , __VA_ARGS__)); \
  }
#define TLD_SPACE() " "
#define TLD_WORD_SIZE(index) (TLD_SIZE(tld_argument##index##_) < 8 ? TLD_SIZE(tld_argument##index##_) : 8)
#define TLD_DECLARE_WORD(index, value) unsigned long tld_word##index##_ = 0;
#define TLD_FILL_WORD(index, value) \
  __builtin_memcpy(&tld_word##index##_, &tld_argument##index##_, TLD_WORD_SIZE(index));
#define TLD_WORD_TEXT(index, value) "%n[size" #index "]@{|%%}%[word" #index "]"
#define TLD_WORD_OPERANDS(index, value) \
  [size##index] "n"((TLD_KIND(tld_argument##index##_) == TLD_KIND_SIGNED ? 1 : -1) * TLD_WORD_SIZE(index)), \
  [word##index] "r"(tld_word##index##_)
#else
#define TLD_USDT(...)
#endif

#endif
