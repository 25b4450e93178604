//! Division and multiplication from shifts and additions, as the runtime may call no libgcc.

pub const NS_PER_SECOND: u32 = 1_000_000_000;

/// The quotient and the remainder. `divisor` must be below 2^63.
#[inline(never)]
pub fn divide(mut number: u64, divisor: u64) -> (u64, u64) {
    let mut rest = 0;
    for _ in 0..u64::BITS {
        rest = rest << 1 | number >> 63;
        number <<= 1;
        if rest >= divisor {
            rest -= divisor;
            number |= 1;
        }
    }
    (number, rest)
}

/// `number * factor / divisor`, rounded down, however large the product. `divisor` must be below 2^62.
#[inline(never)]
pub fn scale(number: u64, mut factor: u32, divisor: u64) -> u64 {
    let (whole, part) = divide(number, divisor);
    let (mut quotient, mut rest) = (0_u64, 0_u64);
    for _ in 0..u32::BITS {
        (quotient, rest) = (quotient << 1, rest << 1);
        if factor >> 31 != 0 {
            (quotient, rest) = (quotient.wrapping_add(whole), rest.wrapping_add(part));
        }
        factor <<= 1;
        for _ in 0..2 {
            if rest >= divisor {
                (quotient, rest) = (quotient.wrapping_add(1), rest - divisor);
            }
        }
    }
    quotient
}
