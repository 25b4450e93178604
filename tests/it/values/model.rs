//! Random local functions, as an optimiser likes to rework them, and the values that they are given.

use serde_json::{Value, json};

use crate::support::Random;

/// How many cells there are for a reference to point to, and their size.
pub const CELLS: usize = 8;
const CELL_BYTES: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Integer {
        bits: u32,
        signed: bool,
    },
    Bool,
    Float,
    Double,
    /// It is never followed.
    Pointer,
    /// It is only read through, so a compiler may pass what it points to.
    Reference,
    /// An index into [`STRUCTS`].
    Struct(usize),
}

const fn unsigned(bits: u32) -> Type {
    Type::Integer {
        bits,
        signed: false,
    }
}

pub const STRUCTS: [&[Type]; 9] = [
    &[unsigned(32)],
    &[unsigned(64)],
    &[unsigned(8), unsigned(16)],
    &[unsigned(32), unsigned(32)],
    &[Type::Bool, unsigned(32)],
    &[Type::Float, Type::Float],
    &[unsigned(64), Type::Double],
    &[unsigned(16), unsigned(8), unsigned(32)],
    &[unsigned(32); 6],
];

/// What a function does to a parameter before anything else.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    None,
    Copy { from: usize },
    Swap { with: usize },
    Clear,
    Increase,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Usage {
    Read,
    Unused,
    AddressTaken,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub ty: Type,
    pub change: Change,
    pub usage: Usage,
    /// Every call passes the same literal.
    pub is_constant: bool,
}

/// A value of some type: the random bits of each scalar in it.
#[derive(Clone, Debug)]
pub struct Sample(pub Vec<u64>);

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub result: Option<(Type, Sample)>,
    pub is_result_constant: bool,
    pub is_result_used: bool,
    pub is_global: bool,
    /// It calls another first, and so must keep its arguments elsewhere.
    pub calls_first: bool,
    /// It may return at once, so that its prologue can come late.
    pub has_shortcut: bool,
    pub calls: [Vec<Sample>; 2],
}

impl Type {
    pub fn scalars(&self) -> &[Self] {
        match self {
            Self::Struct(index) => STRUCTS[*index],
            scalar => std::slice::from_ref(scalar),
        }
    }

    /// A scalar as JSON has it. A reference is the number of its cell.
    pub fn number(self, bits: u64) -> Value {
        match self {
            Self::Integer {
                bits: width,
                signed: true,
            } => json!((bits as i64 >> (64 - width)).max(-i64::MAX)),
            Self::Integer { bits: width, .. } => json!(bits >> (64 - width)),
            Self::Bool => json!(bits & 1 == 1),
            Self::Float | Self::Double => json!(f64::from(bits as i16) / 4.0),
            Self::Pointer => json!(bits as u32),
            Self::Reference | Self::Struct(_) => json!(bits % CELLS as u64),
        }
    }

    /// What a trace should show, given the address of the cells.
    pub fn shown(self, Sample(bits): &Sample, cells: u64) -> Value {
        let number = self.number(bits[0]);
        match self {
            Self::Pointer => json!(format!("{:#x}", number.as_u64().unwrap())),
            Self::Reference => json!(format!(
                "{:#x}",
                cells + CELL_BYTES * number.as_u64().unwrap()
            )),
            Self::Struct(_) => {
                let members = self.scalars().iter().zip(bits).enumerate();
                let members = members.map(|(at, (ty, &bits))| (format!("m{at}"), ty.number(bits)));
                Value::Object(members.collect())
            }
            _ => number,
        }
    }
}

fn any_type(random: &mut Random) -> Type {
    match random.below(16) {
        0..=3 => unsigned(32),
        4..=7 => Type::Integer {
            bits: 8 << random.below(4),
            signed: random.below(2) == 0,
        },
        8 => Type::Bool,
        9 => Type::Float,
        10 => Type::Double,
        11 => Type::Pointer,
        12 => Type::Reference,
        _ => Type::Struct(random.below(STRUCTS.len())),
    }
}

fn sample(ty: Type, random: &mut Random) -> Sample {
    Sample(ty.scalars().iter().map(|_| random.bits()).collect())
}

impl Function {
    /// Every other one is plain: it only reads what it is given.
    pub fn random(index: usize, random: &mut Random) -> Self {
        let most = [4, 7, 12][random.below(3)];
        let types: Vec<_> = (0..random.below(most)).map(|_| any_type(random)).collect();
        let is_plain = index.is_multiple_of(2);
        let parameter = |(at, &ty): (usize, &Type)| {
            let alike: Vec<_> = (0..types.len())
                .filter(|&other| other != at && types[other] == ty)
                .collect();
            let other = (!alike.is_empty()).then(|| alike[random.below(alike.len())]);
            let is_integer = matches!(ty, Type::Integer { .. });
            Parameter {
                ty,
                change: match (random.below(8), other) {
                    _ if is_plain => Change::None,
                    (0 | 1, Some(from)) => Change::Copy { from },
                    (2, Some(with)) => Change::Swap { with },
                    (3, _) if is_integer => Change::Clear,
                    (4, _) if is_integer => Change::Increase,
                    _ => Change::None,
                },
                usage: match random.below(8) {
                    0 if !is_plain => Usage::Unused,
                    1 if !is_plain => Usage::AddressTaken,
                    _ => Usage::Read,
                },
                is_constant: !is_plain && random.below(5) == 0,
            }
        };
        let mut parameters: Vec<_> = types.iter().enumerate().map(parameter).collect();
        let is_global = random.below(5) == 0;
        // From LLVM, a local function that hands `b` on to `a` and then drops a new `b` has the code
        // and the DWARF of one that never uses `b`.
        for at in (0..parameters.len()).filter(|_| !is_global) {
            let changed = match parameters[at].change {
                Change::None | Change::Clear => continue,
                Change::Swap { with } => [at, with],
                Change::Copy { .. } | Change::Increase => [at, at],
            };
            for parameter in changed {
                if parameters[parameter].usage == Usage::Unused {
                    parameters[parameter].usage = Usage::Read;
                }
            }
        }
        let first: Vec<_> = types.iter().map(|&ty| sample(ty, random)).collect();
        let second =
            (parameters.iter().zip(&first)).map(|(parameter, first)| match parameter.is_constant {
                true => first.clone(),
                false => sample(parameter.ty, random),
            });
        let second = second.collect();
        let result = Some(any_type(random)).filter(|_| random.below(6) > 0);
        Self {
            name: format!("random_{index}"),
            parameters,
            result: result.map(|ty| (ty, sample(ty, random))),
            is_result_constant: !is_plain && random.below(3) == 0,
            is_result_used: is_plain || random.below(3) > 0,
            is_global,
            calls_first: random.below(3) == 0,
            has_shortcut: random.below(4) == 0,
            calls: [first, second],
        }
    }

    pub fn is_plain(&self) -> bool {
        self.parameters.iter().all(|parameter| {
            (parameter.change, parameter.usage, parameter.is_constant)
                == (Change::None, Usage::Read, false)
        })
    }
}
