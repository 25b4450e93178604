//! SPARC with the 32-bit ABI, as on LEON.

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
pub struct Sparc;

impl Arch for Sparc {
    fn name(&self) -> &'static str {
        "sparc"
    }

    fn folder(&self) -> &'static str {
        "sparc"
    }

    fn template_values(&self) -> Vec<(&'static str, u32)> {
        Vec::new()
    }

    fn runs_linux(&self) -> bool {
        false
    }
}
