//! `protocol.h` and `steps.h`, compiled for the host, so that the model writes with the shims' own code.

use core::ffi::{c_char, c_int, c_void};
use std::ffi::CString;
use std::io::Write;
use std::process::{self, Command, Stdio};
use std::string::String;
use std::sync::LazyLock;
use std::{env, format, fs};

use super::{KEY_WORDS, Layout, Ring, Sample, Word, inline_words};
use crate::mirror::CONSTANTS;

#[derive(Clone, Copy)]
#[repr(C)]
struct Protocol {
    has_room: extern "C" fn(&Ring, *const Word, usize) -> c_int,
    publish: unsafe extern "C" fn(&Layout, &Ring, *const Word, u32, u32, usize),
    step: unsafe extern "C" fn(&Layout, &Ring, *const Word, &Sample, usize, bool) -> bool,
    pass_time: extern "C" fn(&Layout, &Ring, &Sample),
}

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

pub fn has_room(ring: &Ring, at: *const Word, words: usize) -> bool {
    (PROTOCOL.has_room)(ring, at, words) != 0
}

pub fn publish(layout: &Layout, ring: &Ring, record: &[Word], header: u32, counter: u32) {
    // SAFETY: it writes only the record's head and the ring's words, which are all cells or atomics.
    unsafe { (PROTOCOL.publish)(layout, ring, record.as_ptr(), header, counter, record.len()) }
}

/// Finds a record of `words` a place at the cursor, or only opens a block. False if the ring is full.
pub fn step(
    (layout, ring, blocks): (&Layout, &Ring, &[Word]),
    sample: &Sample,
    words: usize,
    only_turns: bool,
) -> bool {
    assert_eq!(blocks.len() as u32, layout.blocks * layout.block_words);
    // SAFETY: it stays within that many blocks.
    unsafe { (PROTOCOL.step)(layout, ring, blocks.as_ptr(), sample, words, only_turns) }
}

pub fn pass_time(layout: &Layout, ring: &Ring, sample: &Sample) {
    (PROTOCOL.pass_time)(layout, ring, sample);
}

static PROTOCOL: LazyLock<Protocol> = LazyLock::new(|| {
    const RTLD_NOW: c_int = 2;
    let constants = CONSTANTS.iter();
    let constants: String = constants
        .map(|(name, value)| format!("#define TLD_{name} {value}u\n"))
        .collect();
    let source = format!(
        "{constants}
         enum {{ TLD_KEY_WORDS = {KEY_WORDS}, TLD_INLINE_WORDS = {}, TLD_HAS_TICKS = {} }};
         {}",
        inline_words(size_of::<usize>()),
        Sample::HAS_TICKS,
        include_str!("model.c")
    );
    let library = env::temp_dir().join(format!("tld-protocol-{}.so", process::id()));
    let mut compiler = Command::new("cc");
    compiler.args(["-O2", "-shared", "-fPIC", "-xc", "-"]);
    compiler.args([concat!("-I", env!("CARGO_MANIFEST_DIR"), "/src/ring"), "-o"]);
    let mut compiler = compiler
        .arg(&library)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let input = compiler.stdin.take();
    input.unwrap().write_all(source.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success());
    let path = CString::new(library.to_str().unwrap()).unwrap();
    // SAFETY: the library has no constructors, and `protocol` is functions of these types.
    let protocol = unsafe {
        let table = dlsym(dlopen(path.as_ptr(), RTLD_NOW), c"protocol".as_ptr());
        *table.cast::<Protocol>().as_ref().unwrap()
    };
    fs::remove_file(library).unwrap();
    protocol
});
