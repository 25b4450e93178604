//! What the seeded generators of programs share.

use serde_json::Value;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }
}

/// Whether `actual` has all that `expected` has. It may have more keys.
pub fn agrees(actual: &Value, expected: &Value) -> bool {
    let address = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    match (actual, expected) {
        (_, Value::Object(members)) => members
            .iter()
            .all(|(key, value)| agrees(&actual[key], value)),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, e)| agrees(a, e))
        }
        (Value::String(actual), Value::String(expected)) if address(expected).is_some() => {
            address(actual) == address(expected)
        }
        _ if expected.is_f64() => actual.as_f64() == expected.as_f64(),
        _ => actual == expected,
    }
}
