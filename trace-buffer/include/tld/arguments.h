/* Walks over the arguments of a probe, and tells their types apart. Include <tld.h>, not this.
 *
 * SPDX-License-Identifier: BSD-2-Clause
 */
#ifndef TLD_ARGUMENTS_H
#define TLD_ARGUMENTS_H

#define TLD_COMMA() ,
#define TLD_NOTHING()

/* M(index, argument) for each argument after the level, with S() between them. `none` if there are none. */
#define TLD_EACH(M, S, none, ...) \
  TLD_PICK(__VA_ARGS__, TLD_EACH_EXCESS, TLD_EACH_EXCESS, TLD_EACH_EXCESS, TLD_EACH_EXCESS, TLD_EACH_12, \
           TLD_EACH_11, TLD_EACH_10, TLD_EACH_9, TLD_EACH_8, TLD_EACH_7, TLD_EACH_6, TLD_EACH_5, \
           TLD_EACH_4, TLD_EACH_3, TLD_EACH_2, TLD_EACH_1, TLD_EACH_0, ~)(M, S, none, __VA_ARGS__)
#define TLD_PICK(level, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, picked, ...) picked
#define TLD_EACH_EXCESS(M, S, none, ...) M(0, a_probe_takes_at_most_12_arguments)
#define TLD_EACH_0(M, S, none, level) none
#define TLD_EACH_1(M, S, none, level, a) M(0, a)
#define TLD_EACH_2(M, S, none, level, a, b) TLD_EACH_1(M, S, none, level, a) S() M(1, b)
#define TLD_EACH_3(M, S, none, level, a, b, c) TLD_EACH_2(M, S, none, level, a, b) S() M(2, c)
#define TLD_EACH_4(M, S, none, level, a, b, c, d) TLD_EACH_3(M, S, none, level, a, b, c) S() M(3, d)
#define TLD_EACH_5(M, S, none, level, a, b, c, d, e) \
  TLD_EACH_4(M, S, none, level, a, b, c, d) S() M(4, e)
#define TLD_EACH_6(M, S, none, level, a, b, c, d, e, f) \
  TLD_EACH_5(M, S, none, level, a, b, c, d, e) S() M(5, f)
#define TLD_EACH_7(M, S, none, level, a, b, c, d, e, f, g) \
  TLD_EACH_6(M, S, none, level, a, b, c, d, e, f) S() M(6, g)
#define TLD_EACH_8(M, S, none, level, a, b, c, d, e, f, g, h) \
  TLD_EACH_7(M, S, none, level, a, b, c, d, e, f, g) S() M(7, h)
#define TLD_EACH_9(M, S, none, level, a, b, c, d, e, f, g, h, i) \
  TLD_EACH_8(M, S, none, level, a, b, c, d, e, f, g, h) S() M(8, i)
#define TLD_EACH_10(M, S, none, level, a, b, c, d, e, f, g, h, i, j) \
  TLD_EACH_9(M, S, none, level, a, b, c, d, e, f, g, h, i) S() M(9, j)
#define TLD_EACH_11(M, S, none, level, a, b, c, d, e, f, g, h, i, j, k) \
  TLD_EACH_10(M, S, none, level, a, b, c, d, e, f, g, h, i, j) S() M(10, k)
#define TLD_EACH_12(M, S, none, level, a, b, c, d, e, f, g, h, i, j, k, l) \
  TLD_EACH_11(M, S, none, level, a, b, c, d, e, f, g, h, i, j, k) S() M(11, l)

/* The code of a type is one of these plus its size. */
enum {
  TLD_KIND_SIGNED = 100,
  TLD_KIND_UNSIGNED = 200,
  TLD_KIND_BOOL = 300,
  TLD_KIND_FLOAT = 400,
  TLD_KIND_POINTER = 500,
  TLD_KIND_TEXT = 600
};

#define TLD_NOT_SCALAR "an argument of a probe must be an integer, a bool, a float or a pointer"

#ifndef __cplusplus

#define TLD_CAST(type, value) ((type)(value))
#define TLD_CAST_POINTER(type, value) ((type)(value))
#define TLD_TYPE_OF(variable) __typeof__(variable)

/* The comma makes a plain value of an array, a bit-field or something volatile. */
#define TLD_COPY(variable, value) \
  __extension__ __auto_type variable = ((void)0, (value)); \
  __extension__ _Static_assert(TLD_KIND(variable) != 0, TLD_NOT_SCALAR);

/* __builtin_classify_type gives 1 for an integer and 5 for a pointer. */
#define TLD_IS_INTEGER(variable) (__builtin_classify_type(variable) == 1)
#define TLD_AS_INTEGER(variable, number) \
  ((__typeof__(__builtin_choose_expr(TLD_IS_INTEGER(variable), variable, 0)))(number))
#define TLD_KIND(variable) \
  (__extension__ _Generic(variable, \
     _Bool: TLD_KIND_BOOL, \
     float: TLD_KIND_FLOAT, double: TLD_KIND_FLOAT, long double: TLD_KIND_FLOAT, \
     char *: TLD_KIND_TEXT, const char *: TLD_KIND_TEXT, \
     default: __builtin_classify_type(variable) == 5 ? TLD_KIND_POINTER \
              : !TLD_IS_INTEGER(variable)            ? 0 \
              : TLD_AS_INTEGER(variable, -1) < TLD_AS_INTEGER(variable, 1) ? TLD_KIND_SIGNED \
                                                                           : TLD_KIND_UNSIGNED))

#elif __cplusplus >= 201103L

#define TLD_CAST(type, value) static_cast<type>(value)
#define TLD_CAST_POINTER(type, value) reinterpret_cast<type>(value)
#define TLD_TYPE_OF(variable) decltype(variable)
#define TLD_COPY(variable, value) auto variable = (value);
#define TLD_KIND(variable) (::tld_probe::kind<decltype(variable)>::value)

extern "C++" {
namespace tld_probe {
template <int Value> struct number { static constexpr int value = Value; };
template <class T, bool = __is_enum(T)> struct kind {
  static_assert(!__is_class(T) && !__is_union(T), TLD_NOT_SCALAR);
  static constexpr int value = static_cast<T>(-1) < static_cast<T>(1) ? TLD_KIND_SIGNED : TLD_KIND_UNSIGNED;
};
template <class T> struct kind<T, true> : kind<__underlying_type(T)> {};
template <class T> struct kind<T *, false> : number<TLD_KIND_POINTER> {};
template <> struct kind<decltype(nullptr)> : number<TLD_KIND_POINTER> {};
template <> struct kind<char *> : number<TLD_KIND_TEXT> {};
template <> struct kind<const char *> : number<TLD_KIND_TEXT> {};
template <> struct kind<bool> : number<TLD_KIND_BOOL> {};
template <> struct kind<float> : number<TLD_KIND_FLOAT> {};
template <> struct kind<double> : number<TLD_KIND_FLOAT> {};
template <> struct kind<long double> : number<TLD_KIND_FLOAT> {};
}
}

#endif

#endif
