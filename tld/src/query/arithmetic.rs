//! C's integer arithmetic, with a result wherever C has none.
//!
//! A value of any type is an `i64`, extended from its width by its sign or with zeros.
//! `generators/script/arithmetic.c.j2` gives the same results on the target.

/// One of `u8` to `s64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    pub bits: u32,
    pub signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Plus,
    Negate,
    Complement,
    Not,
}

/// The operators that evaluate both of their operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    And,
    Xor,
    Or,
}

impl Integer {
    pub const S32: Self = Self::new(32, true);
    pub const U32: Self = Self::new(32, false);
    pub const S64: Self = Self::new(64, true);
    pub const U64: Self = Self::new(64, false);

    pub const NAMES: [&str; 8] = ["u8", "u16", "u32", "u64", "s8", "s16", "s32", "s64"];

    pub const fn new(bits: u32, signed: bool) -> Self {
        Self { bits, signed }
    }

    pub fn named(name: &str) -> Option<Self> {
        let index = Self::NAMES.iter().position(|&known| known == name)?;
        Some(Self::new(8 << (index % 4), index >= 4))
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self.bits.ilog2() as usize - 3 + 4 * usize::from(self.signed)]
    }

    /// C's integer promotion.
    pub fn promoted(self) -> Self {
        if self.bits < 32 { Self::S32 } else { self }
    }

    /// C's usual arithmetic conversions.
    pub fn common(self, other: Self) -> Self {
        let (one, other) = (self.promoted(), other.promoted());
        if one.bits == other.bits {
            Self::new(one.bits, one.signed && other.signed)
        } else if one.bits > other.bits {
            one
        } else {
            other
        }
    }

    /// Converts to this type, modulo its range.
    pub fn wrap(self, value: i64) -> i64 {
        let spare = 64 - self.bits;
        if self.signed {
            value << spare >> spare
        } else {
            ((value as u64) << spare >> spare) as i64
        }
    }

    /// The number that `value` stands for.
    pub fn exact(self, value: i64) -> i128 {
        if self.signed {
            value.into()
        } else {
            (value as u64).into()
        }
    }
}

impl Unary {
    pub fn apply(self, ty: Integer, value: i64) -> i64 {
        match self {
            Self::Plus => value,
            Self::Negate => ty.wrap(value.wrapping_neg()),
            Self::Complement => ty.wrap(!value),
            Self::Not => (value == 0).into(),
        }
    }
}

impl Binary {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::And => "&",
            Self::Xor => "^",
            Self::Or => "|",
        }
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight)
    }

    pub fn is_comparison(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual
        )
    }

    /// The type in which the operator works on operands of these types.
    pub fn working_type(self, left: Integer, right: Integer) -> Integer {
        if self.is_shift() {
            left.promoted()
        } else {
            left.common(right)
        }
    }

    /// Both operands have the type `ty`, but for the count of a shift.
    pub fn apply(self, ty: Integer, left: i64, right: i64) -> i64 {
        let order = || ty.exact(left).cmp(&ty.exact(right));
        let count = u32::try_from(right).unwrap_or(u32::MAX);
        ty.wrap(match self {
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide if right == 0 => 0,
            Self::Divide if ty.signed => left.wrapping_div(right),
            Self::Divide => (left as u64 / right as u64) as i64,
            Self::Remainder if right == 0 => left,
            Self::Remainder if ty.signed => left.wrapping_rem(right),
            Self::Remainder => (left as u64 % right as u64) as i64,
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::ShiftLeft => left.unbounded_shl(count),
            Self::ShiftRight if ty.signed => left.unbounded_shr(count),
            Self::ShiftRight => (left as u64).unbounded_shr(count) as i64,
            Self::Less => order().is_lt().into(),
            Self::LessOrEqual => order().is_le().into(),
            Self::Greater => order().is_gt().into(),
            Self::GreaterOrEqual => order().is_ge().into(),
            Self::Equal => (left == right).into(),
            Self::NotEqual => (left != right).into(),
            Self::And => left & right,
            Self::Xor => left ^ right,
            Self::Or => left | right,
        })
    }
}
