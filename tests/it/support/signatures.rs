//! A program whose functions have random signatures, and the trace that it should leave.
//!
//! Each function is called from another file, and from its own with values kept in registers
//! across the call. The program prints a hash of every value that arrives or comes back.

mod pointers;

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value, json};

pub use self::pointers::PointerProgram;
use super::Program;
use super::random::{Random, agrees};

const AGGREGATES: usize = 24;
/// Of thirty functions, whose structs lie on the stack far more often than in real programs.
const MOST_IN_DOUBT: usize = 8;

/// Arguments are never cut below this many bytes.
const ARGUMENT_BYTES: usize = 256;

const PRELUDE: &str = r#"
#include <stdint.h>
int printf(const char *format, ...);
enum colour { RED, GREEN = 7, BLUE = 200 };
enum sign { MINUS = -70000, PLUS = 1 };
typedef int (*callback)(int);
extern uint32_t hash;
extern volatile uint32_t words[6];
extern volatile float reals[4];
#define MIX(value) (hash = (hash ^ (uint32_t)(value)) * 31u + 7u)
#define MIX64(value) (MIX((uint64_t)(value)), MIX((uint64_t)(value) >> 32))
#define MIX_FLOAT(value) MIX(((union { float f; uint32_t bits; }){value}).bits)
#define MIX_DOUBLE(value) MIX64(((union { double f; uint64_t bits; }){value}).bits)
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noinline, noclone, no_icf))
#endif
"#;

#[derive(Clone, Copy)]
enum Type {
    Integer { bits: u32, signed: bool },
    Bool,
    Float,
    Double,
    Colour,
    Sign,
    Pointer(&'static str),
    Aggregate(usize),
}

#[derive(Clone, Copy)]
enum Shape {
    One,
    Array(usize),
    Bits(u32),
}

struct Aggregate {
    is_union: bool,
    members: Vec<(Type, Shape)>,
    /// No less than its size.
    bytes: usize,
}

/// A value as C writes it, and as the trace should show it.
struct Sample(String, Value);

pub struct RandomProgram {
    random: Random,
    aggregates: Vec<Aggregate>,
    header: String,
    functions: String,
    main: String,
    /// The parts of each event that are known.
    expected: Vec<Value>,
}

impl RandomProgram {
    pub fn new(seed: u64, functions: usize) -> Self {
        let mut program = Self::with_types(seed);
        (0..functions).for_each(|index| program.add_function(index));
        program.main += "  return 0;\n}\n";
        program
    }

    /// It has no function yet, and its `main` is open.
    fn with_types(seed: u64) -> Self {
        let mut program = Self {
            random: Random(seed),
            aggregates: Vec::new(),
            header: PRELUDE.into(),
            functions: "#include \"random.h\"\n".into(),
            main: "#include \"random.h\"\nuint32_t hash;\n\
                   volatile uint32_t words[6] = {3, 5, 7, 11, 13, 17};\n\
                   volatile float reals[4] = {1.5f, 2.5f, 3.25f, 4.75f};\nint main(void) {\n"
                .into(),
            expected: Vec::new(),
        };
        (0..AGGREGATES).for_each(|_| program.add_aggregate());
        program
    }

    /// Writes `random.h`, `functions.c` and `main.c`. The functions to trace are `random_*`.
    pub fn write_to(&self, program: Program) -> Program {
        program
            .file("random.h", &self.header)
            .file("functions.c", &self.functions)
            .file("main.c", &self.main)
    }

    /// Compiles it into `program`.
    pub fn add_to(&self, program: Program) -> Program {
        let program = self
            .write_to(program)
            .cflags(&["-ffunction-sections", "-w"]);
        program
            .code("functions.c", &self.functions)
            .code("main.c", &self.main)
    }

    /// Requires exactly the calls that the program makes, with the values that it passes.
    #[track_caller]
    pub fn assert_recorded(&self, events: &[Value], context: &str) {
        // A function whose packing is in doubt gets a patch, which may lack values but has no wrong one.
        let mut patched = BTreeSet::new();
        // A patch also records the exit of a variadic function.
        let is_expected = |event: &&Value| {
            let is_alike =
                |other: &Value| ["kind", "name"].iter().all(|key| event[key] == other[key]);
            event["kind"] != "exit" || self.expected.iter().any(is_alike)
        };
        let events: Vec<_> = events.iter().filter(is_expected).collect();
        for (event, expected) in events.iter().zip(&self.expected) {
            let mut expected = expected.clone();
            let arguments = (0..event["args"].as_array().map_or(0, Vec::len))
                .map(|index| format!("/args/{index}"));
            for place in arguments.chain(["/ret".to_owned()]) {
                if event.pointer(&place) == Some(&Value::Null)
                    && let Some(value) = expected.pointer_mut(&place)
                    && !value.take().is_null()
                {
                    patched.insert(event["name"].as_str());
                }
            }
            assert!(
                agrees(event, &expected),
                "{context}\nrecorded {event}\nexpected {expected}\n{}",
                self.header
            );
        }
        assert_eq!(events.len(), self.expected.len(), "{context}");
        assert!(
            patched.len() <= MOST_IN_DOUBT,
            "{context}: values lack in {patched:?}"
        );
    }

    fn any_type(&mut self) -> Type {
        match self.random.below(16) {
            0..=3 => Type::Integer {
                bits: 8 << self.random.below(4),
                signed: self.random.below(2) == 0,
            },
            4 => [Type::Bool, Type::Colour, Type::Sign][self.random.below(3)],
            5 => Type::Pointer(["void *", "callback", "const int *"][self.random.below(3)]),
            6..=8 => Type::Float,
            _ if self.aggregates.is_empty() || self.random.below(7) < 2 => Type::Double,
            _ => Type::Aggregate(self.random.below(self.aggregates.len())),
        }
    }

    fn bytes(&self, ty: Type) -> usize {
        match ty {
            Type::Aggregate(index) => self.aggregates[index].bytes,
            _ => 8,
        }
    }

    fn add_aggregate(&mut self) {
        let is_union = self.random.below(6) == 0;
        let (mut members, mut bytes, mut body) = (Vec::new(), 0, String::new());
        for index in 0..=self.random.below(4) {
            // Runs of one type make the structs that go in floating-point registers.
            let previous = members
                .last()
                .map(|&(ty, _)| ty)
                .filter(|_| self.random.below(3) == 0);
            let ty = previous.unwrap_or_else(|| self.any_type());
            let shape = match (ty, self.random.below(6)) {
                (Type::Integer { bits, .. }, 0 | 1) => {
                    Shape::Bits(1 + self.random.below(bits as usize) as u32)
                }
                (_, 2) => Shape::Array(1 + self.random.below(3)),
                _ => Shape::One,
            };
            let (count, suffix) = match shape {
                Shape::One => (1, String::new()),
                Shape::Array(count) => (count, format!("[{count}]")),
                Shape::Bits(bits) => (1, format!(" : {bits}")),
            };
            if index > 0 && bytes + count * self.bytes(ty) > 64 {
                break;
            }
            bytes += count * self.bytes(ty);
            write!(body, " {} m{index}{suffix};", spelling(ty)).unwrap();
            members.push((ty, shape));
        }
        let attribute =
            ["__attribute__((packed))", "__attribute__((aligned(8)))"].get(self.random.below(8));
        let keyword = if is_union { "union" } else { "struct" };
        let name = spelling(Type::Aggregate(self.aggregates.len()));
        writeln!(
            self.header,
            "typedef {keyword} {{{body} }} {} {name};",
            attribute.unwrap_or(&"")
        )
        .unwrap();
        self.aggregates.push(Aggregate {
            is_union,
            members,
            bytes,
        });
    }

    /// A union's value is that of its first member.
    fn live_members(&self, index: usize) -> Vec<(Type, Shape)> {
        let Aggregate {
            is_union, members, ..
        } = &self.aggregates[index];
        members[..if *is_union { 1 } else { members.len() }].to_vec()
    }

    fn sample(&mut self, ty: Type) -> Sample {
        let bits = self.random.bits();
        let named = |name: &str| Sample(name.into(), json!(name));
        match ty {
            Type::Integer {
                bits: width,
                signed: true,
            } => {
                let value = (bits as i64 >> (64 - width)).max(-i64::MAX);
                Sample(format!("{value}LL"), json!(value))
            }
            Type::Integer { bits: width, .. } => {
                let value = bits >> (64 - width);
                Sample(format!("{value}ULL"), json!(value))
            }
            Type::Bool => Sample((bits & 1).to_string(), json!(bits & 1 == 1)),
            Type::Float | Type::Double => {
                let value = f64::from(bits as i16) / 4.0;
                Sample(format!("{value:?}"), json!(value))
            }
            Type::Colour => named(["RED", "GREEN", "BLUE"][self.random.below(3)]),
            Type::Sign => named(["MINUS", "PLUS"][self.random.below(2)]),
            Type::Pointer(name) => {
                let address = format!("{:#x}", bits as u32 | 1 << 31);
                Sample(format!("({name})(uintptr_t){address}"), json!(address))
            }
            Type::Aggregate(index) => {
                let members = self.live_members(index).into_iter();
                let (texts, values): (Vec<_>, Vec<_>) = members
                    .map(|(ty, shape)| self.sample_member(ty, shape))
                    .map(|Sample(text, value)| (text, value))
                    .unzip();
                let values = values
                    .into_iter()
                    .enumerate()
                    .map(|(index, value)| (format!("m{index}"), value));
                Sample(
                    format!("{{{}}}", texts.join(", ")),
                    Value::Object(values.collect()),
                )
            }
        }
    }

    fn sample_member(&mut self, ty: Type, shape: Shape) -> Sample {
        match (ty, shape) {
            (Type::Integer { signed, .. }, Shape::Bits(bits)) => {
                self.sample(Type::Integer { bits, signed })
            }
            (_, Shape::Array(count)) => {
                let (texts, values): (Vec<_>, Vec<_>) = (0..count)
                    .map(|_| self.sample(ty))
                    .map(|Sample(text, value)| (text, value))
                    .unzip();
                Sample(format!("{{{}}}", texts.join(", ")), json!(values))
            }
            _ => self.sample(ty),
        }
    }

    fn literal(&mut self, ty: Type) -> Sample {
        let Sample(text, value) = self.sample(ty);
        Sample(format!("({}){text}", spelling(ty)), value)
    }

    /// Statements that hash the value at `place`.
    fn mix(&self, ty: Type, place: &str) -> String {
        match ty {
            Type::Float => format!("MIX_FLOAT({place}); "),
            Type::Double => format!("MIX_DOUBLE({place}); "),
            Type::Pointer(_) => format!("MIX((uintptr_t){place}); "),
            Type::Aggregate(index) => (self.live_members(index).into_iter().enumerate())
                .flat_map(|(index, (ty, shape))| match shape {
                    Shape::Array(count) => (0..count)
                        .map(|at| self.mix(ty, &format!("{place}.m{index}[{at}]")))
                        .collect(),
                    _ => vec![self.mix(ty, &format!("{place}.m{index}"))],
                })
                .collect(),
            _ => format!("MIX64({place}); "),
        }
    }

    fn add_function(&mut self, index: usize) {
        let name = format!("random_{index}");
        let mut parameters: Vec<_> = (0..self.random.below(14))
            .map(|_| self.any_type())
            .collect();
        while parameters.iter().map(|&ty| self.bytes(ty)).sum::<usize>() > ARGUMENT_BYTES - 8 {
            parameters.pop();
        }
        let is_variadic = self.random.below(6) == 0;
        parameters.extend(is_variadic.then_some(Type::Integer {
            bits: 32,
            signed: true,
        }));
        let returns = Some(self.any_type())
            .filter(|&ty| self.random.below(6) > 0 && self.bytes(ty) <= ARGUMENT_BYTES);
        let result = returns.map(|ty| self.literal(ty));

        let mut list: Vec<_> = (parameters.iter().enumerate())
            .map(|(at, &ty)| format!("{} a{at}", spelling(ty)))
            .collect();
        list.extend(is_variadic.then(|| "...".into()));
        let list = if list.is_empty() {
            "void".into()
        } else {
            list.join(", ")
        };
        let declaration = format!("{} {name}({list})", returns.map_or("void".into(), spelling));
        let mut body: String = (parameters.iter().enumerate())
            .map(|(at, &ty)| self.mix(ty, &format!("a{at}")))
            .collect();
        if is_variadic {
            write!(
                body,
                "__builtin_va_list more; __builtin_va_start(more, a{}); for (int i = 0; i < 5; i++) {{ \
                 double real = __builtin_va_arg(more, double); MIX_DOUBLE(real); MIX(__builtin_va_arg(more, int)); }} \
                 __builtin_va_end(more); ",
                parameters.len() - 1
            )
            .unwrap();
        }
        let value = result.as_ref().map_or("", |Sample(text, _)| text);
        writeln!(self.header, "{declaration};\nvoid beside_{index}(void);").unwrap();
        writeln!(
            self.functions,
            "APART {declaration} {{ {body}MIX({index}); return {value}; }}"
        )
        .unwrap();

        let [far, near] = [(); 2].map(|()| {
            let (mut texts, values): (Vec<_>, Vec<_>) = parameters
                .iter()
                .map(|&ty| self.literal(ty))
                .map(|Sample(text, value)| (text, value))
                .unzip();
            texts.extend(is_variadic.then(|| "0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5".into()));
            self.expected
                .push(json!({"kind": "entry", "name": name, "args": values}));
            self.expected.extend(match &result {
                _ if is_variadic => None,
                Some(Sample(_, value)) => Some(json!({"kind": "exit", "name": name, "ret": value})),
                None => Some(json!({"kind": "exit", "name": name})),
            });
            let call = format!("{name}({});", texts.join(", "));
            returns.map_or(call.clone(), |ty| {
                format!(
                    "{} result = {call} {}",
                    spelling(ty),
                    self.mix(ty, "result")
                )
            })
        });
        writeln!(
            self.functions,
            "void beside_{index}(void) {{\n  \
             uint32_t a = words[0], b = words[1], c = words[2], d = words[3], e = words[4], f = words[5];\n  \
             float w = reals[0], x = reals[1], y = reals[2], z = reals[3];\n  {near}\n  \
             MIX(a); MIX(b); MIX(c); MIX(d); MIX(e); MIX(f);\n  \
             MIX_FLOAT(w * reals[0] + x * reals[1] + y * reals[2] + z * reals[3]);\n}}"
        )
        .unwrap();
        writeln!(
            self.main,
            "  {{ {far} }}\n  beside_{index}();\n  printf(\"{name} %u\\n\", (unsigned)hash);"
        )
        .unwrap();
    }
}

fn spelling(ty: Type) -> String {
    match ty {
        Type::Integer { bits, signed } => format!("{}int{bits}_t", if signed { "" } else { "u" }),
        Type::Bool => "_Bool".into(),
        Type::Float => "float".into(),
        Type::Double => "double".into(),
        Type::Colour => "enum colour".into(),
        Type::Sign => "enum sign".into(),
        Type::Pointer(name) => name.into(),
        Type::Aggregate(index) => format!("aggregate{index}"),
    }
}
