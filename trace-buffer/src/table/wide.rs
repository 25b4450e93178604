//! Exact means and deviations, from additions and shifts of words.

/// Enough for a count times a sum of squares times four million.
const WORDS: usize = 9;

/// An unsigned number, low word first. Arithmetic wraps.
#[derive(Clone, Copy, Debug)]
pub struct Wide([u32; WORDS]);

impl Wide {
    const ZERO: Self = Self([0; WORDS]);

    pub fn unsigned(words: &[u32]) -> Self {
        Self(core::array::from_fn(|at| *words.get(at).unwrap_or(&0)))
    }

    /// Whether a number in two's complement is negative, and its magnitude.
    pub fn signed(words: &[u32]) -> (bool, Self) {
        if words.last().is_none_or(|&top| top as i32 >= 0) {
            return (false, Self::unsigned(words));
        }
        let extended = Self(core::array::from_fn(|at| *words.get(at).unwrap_or(&!0)));
        (true, Self::ZERO.minus(&extended).0)
    }

    fn is_zero(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    fn is_odd(&self) -> bool {
        self.0[0] & 1 == 1
    }

    /// The bits, from the top of the highest word that is not zero.
    fn bits(&self) -> impl Iterator<Item = u32> {
        let words = self.0.iter().rev().skip_while(|&&word| word == 0);
        words.flat_map(|word| (0..32).rev().map(move |bit| word >> bit & 1))
    }

    /// The sum, and whether it overflowed.
    fn add(&self, other: impl Iterator<Item = u32>, mut carry: bool) -> (Self, bool) {
        let mut sum = *self;
        for (word, other) in sum.0.iter_mut().zip(other) {
            let total = u64::from(*word) + u64::from(other) + u64::from(carry);
            (*word, carry) = (total as u32, total > u32::MAX.into());
        }
        (sum, carry)
    }

    fn plus(&self, other: &Self, carry: bool) -> Self {
        self.add(other.0.iter().copied(), carry).0
    }

    /// The difference, and whether `other` was no greater.
    fn minus(&self, other: &Self) -> (Self, bool) {
        self.add(other.0.iter().map(|word| !word), true)
    }

    /// Shifts a bit in at the bottom.
    fn then(&self, bit: u32) -> Self {
        self.plus(self, bit != 0)
    }

    fn times(&self, other: &Self) -> Self {
        other.bits().fold(Self::ZERO, |product, bit| match bit {
            0 => product.then(0),
            _ => product.then(0).plus(self, false),
        })
    }

    /// Subtracts `other` if it is no greater, and gives 1 if so.
    fn take(&mut self, other: &Self) -> u32 {
        let (difference, fits) = self.minus(other);
        if fits {
            *self = difference;
        }
        fits.into()
    }

    /// The quotient, rounded down, and whether it is exact.
    fn over(&self, divisor: &Self) -> (Self, bool) {
        let (mut quotient, mut rest) = (Self::ZERO, Self::ZERO);
        for bit in self.bits() {
            rest = rest.then(bit);
            quotient = quotient.then(rest.take(divisor));
        }
        (quotient, rest.is_zero())
    }

    /// The square root, rounded down, and whether it is exact.
    fn root(&self) -> (Self, bool) {
        let (mut root, mut rest) = (Self::ZERO, Self::ZERO);
        let mut bits = self.bits();
        while let (Some(high), Some(low)) = (bits.next(), bits.next()) {
            rest = rest.then(high).then(low);
            root = root.then(rest.take(&root.then(0).then(1)));
        }
        (root, rest.is_zero())
    }

    /// Divides by a small number, and gives the remainder.
    fn divide<const BY: u32>(&mut self) -> u32 {
        let mut rest = 0;
        for word in self.0.iter_mut().rev() {
            let high = rest << 16 | *word >> 16;
            let low = (high % BY) << 16 | *word & 0xffff;
            (*word, rest) = (((high / BY) << 16) | (low / BY), low % BY);
        }
        rest
    }
}

/// A whole number, or one with three decimals.
#[derive(Clone, Copy, Debug)]
pub struct Figure {
    negative: bool,
    magnitude: Wide,
    decimals: usize,
}

impl Figure {
    /// A whole number.
    pub fn unsigned(value: u64) -> Self {
        Self {
            negative: false,
            magnitude: Wide::unsigned(&[value as u32, (value >> 32) as u32]),
            decimals: 0,
        }
    }

    pub(super) fn signed(value: i64) -> Self {
        Self {
            negative: value < 0,
            ..Self::unsigned(value.unsigned_abs())
        }
    }

    /// From twice the thousandths, rounded down. A tie goes to the even digit, as in C's `printf`.
    fn rounded(negative: bool, mut twice: Wide, exact: bool) -> Self {
        let half = twice.divide::<2>() == 1;
        let magnitude = twice.plus(&Wide::ZERO, half && (!exact || twice.is_odd()));
        Self {
            negative: negative && !magnitude.is_zero(),
            magnitude,
            decimals: 3,
        }
    }

    pub(super) fn mean(negative: bool, sum: &Wide, count: &Wide) -> Self {
        let (twice, exact) = sum.times(&Wide::unsigned(&[2_000])).over(count);
        Self::rounded(negative, twice, exact)
    }

    pub(super) fn deviation(count: &Wide, sum: &Wide, squares: &Wide) -> Self {
        let (spread, _) = squares.times(count).minus(&sum.times(sum));
        let (root, is_square) = spread.times(&Wide::unsigned(&[4_000_000])).root();
        let (twice, exact) = root.over(count);
        Self::rounded(false, twice, exact && is_square)
    }

    /// Writes the number in decimal.
    pub fn write(&self, out: &mut dyn FnMut(&[u8])) {
        let mut text = [0; WORDS * 10];
        let (mut rest, mut length) = (self.magnitude, 0);
        for byte in text.iter_mut().rev() {
            let is_point = self.decimals > 0 && length == self.decimals;
            *byte = if is_point {
                b'.'
            } else {
                b'0' + rest.divide::<10>() as u8
            };
            length += 1;
            if length > self.decimals && !is_point && rest.is_zero() {
                break;
            }
        }
        if self.negative {
            out(b"-");
        }
        out(text.get(text.len() - length..).unwrap_or_default());
    }
}
