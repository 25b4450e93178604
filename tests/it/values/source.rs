//! The random functions in C and in Rust. Both define `call_all`, `cells` and `on_timer` for `main.c`.

use std::fmt::Write;

use super::model::{CELLS, Change, Function, STRUCTS, Sample, Type, Usage};

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Rust,
}

use Language::{C, Rust};

const C_PRELUDE: &str = r#"#include <stdint.h>
typedef struct { uint32_t first, second; } cell;
extern volatile uint32_t hash, never, ticks;
void observe(const void *place);
#define LOCAL static __attribute__((noinline))
#define GLOBAL __attribute__((noinline))
#define mix(value) (hash = (hash ^ (uint32_t)((uint64_t)(value) ^ (uint64_t)(value) >> 32)) * 31u)
#define BITS(real, integer, value) (((union { real f; integer bits; }){value}).bits)
#define HIDE(type, value) ({ static volatile type hidden = value; hidden; })
LOCAL void tick(uint32_t count, uint32_t inverse) { ticks = count + (count ^ ~inverse) + 1; }
void on_timer(void) { uint32_t count = ticks; tick(count, ~count); }
"#;

const RUST_PRELUDE: &str = r#"#![no_std]
#![allow(warnings)]
#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
#[unsafe(no_mangle)] extern "C" fn rust_eh_personality() {}
#[derive(Clone, Copy)] #[repr(C)] pub struct Cell { first: u32, second: u32 }
unsafe extern "C" {
    static mut hash: u32;
    static never: u32;
    static mut ticks: u32;
    safe fn observe(place: *const u8);
}
#[inline(always)] fn hide<T: Copy>(value: T) -> T { unsafe { (&raw const value).read_volatile() } }
#[inline(always)] fn mix(value: u64) {
    unsafe { (&raw mut hash).write_volatile(((&raw const hash).read_volatile() ^ (value ^ value >> 32) as u32).wrapping_mul(31)) }
}
#[inline(never)] fn tick(count: u32, inverse: u32) { unsafe { (&raw mut ticks).write_volatile(count + (count ^ !inverse) + 1) } }
#[unsafe(no_mangle)] extern "C" fn on_timer() { let count = unsafe { (&raw const ticks).read_volatile() }; tick(count, !count) }
"#;

impl Language {
    pub fn program(self, functions: &[Function]) -> String {
        let mut text = String::from(self.either(C_PRELUDE, RUST_PRELUDE));
        let cells = (0..CELLS).map(|at| match self {
            C => format!("{{{at}, 7}}"),
            Rust => format!("Cell {{ first: {at}, second: 7 }}"),
        });
        let cells = joined(cells);
        text += &match self {
            C => format!("cell cells[] = {{{cells}}};\n"),
            Rust => {
                format!("#[unsafe(no_mangle)] static mut cells: [Cell; {CELLS}] = [{cells}];\n")
            }
        };
        for (index, members) in STRUCTS.iter().enumerate() {
            let members = members.iter().enumerate();
            let members: String = members
                .map(|(at, &ty)| self.declare(ty, &format!("m{at}")) + self.either("; ", ", "))
                .collect();
            text += &match self {
                C => format!("typedef struct {{ {members}}} S{index};\n"),
                Rust => format!("#[derive(Clone, Copy)] pub struct S{index} {{ {members}}}\n"),
            };
        }
        let mut all = String::new();
        for (index, function) in functions.iter().enumerate() {
            text += &self.definition(index, function);
            // Each has a caller of its own, which keeps every function small.
            let calls: String = (function.calls.iter())
                .map(|samples| self.call(function, samples))
                .collect();
            text += &match self {
                C => format!("GLOBAL void call_{index}(void) {{\n{calls}}}\n"),
                Rust => format!("#[inline(never)] fn call_{index}() {{\n{calls}}}\n"),
            };
            write!(all, "call_{index}(); ").unwrap();
        }
        let head = self.either(
            "void call_all(void)",
            "#[unsafe(no_mangle)] extern \"C\" fn call_all()",
        );
        format!("{text}{head} {{ {all}}}\n")
    }

    fn either<T>(self, c: T, rust: T) -> T {
        if self == C { c } else { rust }
    }

    fn spelling(self, ty: Type) -> String {
        match (ty, self) {
            (Type::Integer { bits, signed }, C) => {
                format!("{}int{bits}_t", if signed { "" } else { "u" })
            }
            (Type::Integer { bits, signed }, Rust) => {
                format!("{}{bits}", if signed { "i" } else { "u" })
            }
            (Type::Bool, _) => self.either("_Bool", "bool").into(),
            (Type::Float, _) => self.either("float", "f32").into(),
            (Type::Double, _) => self.either("double", "f64").into(),
            (Type::Pointer, _) => self.either("void *", "*const u8").into(),
            (Type::Reference, _) => self.either("const cell *", "&'static Cell").into(),
            (Type::Struct(index), _) => format!("S{index}"),
        }
    }

    fn declare(self, ty: Type, name: &str) -> String {
        let ty = self.spelling(ty);
        self.either(format!("{ty} {name}"), format!("{name}: {ty}"))
    }

    /// The optimiser cannot see a hidden one's value.
    fn value(self, ty: Type, Sample(bits): &Sample, is_hidden: bool) -> String {
        let (name, number) = (self.spelling(ty), ty.number(bits[0]));
        let hide = |ty: &str, literal: String| match (is_hidden, self) {
            (false, _) => literal,
            (true, C) => format!("HIDE({ty}, {literal})"),
            (true, Rust) => format!("hide::<{ty}>({literal})"),
        };
        match (ty, self) {
            (Type::Struct(_), _) => {
                let members = ty.scalars().iter().zip(bits).enumerate();
                let members = joined(members.map(|(at, (&ty, &bits))| {
                    let value = self.value(ty, &Sample(vec![bits]), is_hidden);
                    self.either(format!(".m{at} = {value}"), format!("m{at}: {value}"))
                }));
                self.either(
                    format!("({name}){{{members}}}"),
                    format!("{name} {{ {members} }}"),
                )
            }
            (Type::Pointer, C) => format!(
                "(void *)(uintptr_t){}",
                hide("uint32_t", format!("{number}u"))
            ),
            (Type::Pointer, Rust) => {
                format!("{} as *const u8", hide("usize", format!("{number}usize")))
            }
            (Type::Reference, C) => format!("&cells[{}]", hide("int", number.to_string())),
            (Type::Reference, Rust) => format!(
                "unsafe {{ &*(&raw const cells).cast::<Cell>().add({}) }}",
                hide("usize", number.to_string())
            ),
            (Type::Bool, C) => hide(&name, u8::from(number == true).to_string()),
            (Type::Integer { signed, .. }, C) => hide(
                &name,
                format!("{number}{}LL", if signed { "" } else { "U" }),
            ),
            _ => hide(&name, number.to_string()),
        }
    }

    /// Statements that hash the value at `place`.
    fn mix(self, ty: Type, place: &str) -> String {
        let number = match (ty, self) {
            (Type::Struct(_), _) => {
                let members = ty.scalars().iter().enumerate();
                return (members.map(|(at, &ty)| self.mix(ty, &format!("{place}.m{at}"))))
                    .collect();
            }
            (Type::Float, C) => format!("BITS(float, uint32_t, {place})"),
            (Type::Double, C) => format!("BITS(double, uint64_t, {place})"),
            (Type::Float | Type::Double, Rust) => format!("{place}.to_bits()"),
            (Type::Pointer, C) => format!("(uintptr_t){place}"),
            (Type::Reference, _) => format!("{place}{}first", self.either("->", ".")),
            _ => place.into(),
        };
        format!("mix({number}{}); ", self.either("", " as u64"))
    }

    fn definition(self, index: usize, function: &Function) -> String {
        let parameters = || function.parameters.iter().enumerate();
        let mut body = String::new();
        for (at, parameter) in parameters() {
            let kept = self.declare(parameter.ty, &format!("kept{at}"));
            body += &match parameter.change {
                Change::None => String::new(),
                Change::Copy { from } => format!("a{at} = a{from}; "),
                Change::Swap { with } => format!(
                    "{}{kept} = a{at}; a{at} = a{with}; a{with} = kept{at}; ",
                    self.either("", "let ")
                ),
                Change::Clear => format!("a{at} = 0; "),
                Change::Increase => format!("a{at} += 5; "),
            };
        }
        let returned = (function.result.as_ref())
            .map(|(ty, sample)| self.value(*ty, sample, !function.is_result_constant));
        let leave = format!("return {};", returned.unwrap_or_default());
        if function.has_shortcut {
            let never = self.either(
                "(never)",
                "unsafe { (&raw const never).read_volatile() } != 0",
            );
            write!(body, "if {never} {{ {leave} }} ").unwrap();
        }
        if function.calls_first {
            write!(body, "observe({}); ", self.either("0", "core::ptr::null()")).unwrap();
        }
        for (at, parameter) in parameters() {
            if parameter.usage == Usage::AddressTaken {
                body += &self.either(
                    format!("observe(&a{at}); "),
                    format!("observe((&raw const a{at}).cast()); "),
                );
            }
            if parameter.usage != Usage::Unused {
                body += &self.mix(parameter.ty, &format!("a{at}"));
            }
        }
        let list = joined(parameters().map(|(at, parameter)| {
            self.declare(parameter.ty, &format!("{}a{at}", self.either("", "mut ")))
        }));
        let returns = function.result.as_ref().map(|(ty, _)| self.spelling(*ty));
        let name = &function.name;
        let head = match self {
            C => format!(
                "{} {} {name}({})",
                if function.is_global {
                    "GLOBAL"
                } else {
                    "LOCAL"
                },
                returns.unwrap_or("void".into()),
                if list.is_empty() { "void" } else { &list }
            ),
            Rust => format!(
                "{}#[inline(never)] fn {name}({list}) -> {}",
                if function.is_global {
                    "#[unsafe(no_mangle)] "
                } else {
                    ""
                },
                returns.unwrap_or("()".into())
            ),
        };
        format!("{head} {{\n  {body}mix({index}); {leave}\n}}\n")
    }

    fn call(self, function: &Function, samples: &[Sample]) -> String {
        let arguments = (function.parameters.iter().zip(samples))
            .map(|(parameter, sample)| self.value(parameter.ty, sample, !parameter.is_constant));
        let call = format!("{}({});", function.name, joined(arguments));
        match function.result.as_ref().filter(|_| function.is_result_used) {
            Some(&(ty, _)) => format!(
                "  {{ {}{} = {call} {}}}\n",
                self.either("", "let "),
                self.declare(ty, "result"),
                self.mix(ty, "result")
            ),
            None => format!("  {call} mix(1);\n"),
        }
    }
}

fn joined(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}
