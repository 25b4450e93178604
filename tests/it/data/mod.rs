//! What records hold besides arguments and results.

mod callers;
mod captures;
mod random;
mod rust_values;
