//! AArch64, little-endian and with 64-bit pointers.

mod calls;
mod faults;
mod instructions;
mod patches;
mod ports;
mod steps;
mod tools;
mod values;

use super::Arch;

#[derive(Clone, Debug)]
pub struct AArch64;

impl Arch for AArch64 {
    fn name(&self) -> &'static str {
        "aarch64"
    }

    fn folder(&self) -> &'static str {
        "aarch64"
    }

    fn template_values(&self) -> Vec<(&'static str, u32)> {
        Vec::new()
    }

    fn runs_linux(&self) -> bool {
        false
    }
}
