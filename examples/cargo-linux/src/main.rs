//! `TLD_OUTPUT=trace.tld cargo run --example calculator`, then `tld report trace.tld`.

use std::ffi::{CStr, c_char};

#[repr(C)]
struct CalcResult {
    is_valid: bool,
    value: f64,
}

unsafe extern "C" {
    fn calc_evaluate(text: *const c_char) -> CalcResult;
}

fn evaluate(text: &CStr) -> Option<f64> {
    // SAFETY: `text` is a C string.
    let result = unsafe { calc_evaluate(text.as_ptr()) };
    result.is_valid.then_some(result.value)
}

fn main() {
    // The self-test is of no interest.
    trace_buffer::stop();
    assert_eq!(evaluate(c"1 1 +"), Some(2.0));
    trace_buffer::resume();

    let text = c"2 3.5 + 4 *";
    println!("{text:?} gives {:?}", evaluate(text));
}
