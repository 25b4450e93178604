//! `protocol.h`, compiled for the host, so that the model writes records with the shims' own code.

use core::ffi::{c_char, c_int, c_void};
use std::ffi::CString;
use std::io::Write;
use std::process::{self, Command, Stdio};
use std::sync::LazyLock;
use std::{env, format, fs};

use super::{KEY_WORDS, Ring, Word, inline_words, ring_bytes};

#[derive(Clone, Copy)]
#[repr(C)]
struct Protocol {
    has_room: extern "C" fn(&Ring, *const Word, usize) -> c_int,
    publish: unsafe extern "C" fn(&Ring, *const Word, u32, u32, usize),
}

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

pub fn has_room(ring: &Ring, at: *const Word, words: usize) -> bool {
    (PROTOCOL.has_room)(ring, at, words) != 0
}

pub fn publish(ring: &Ring, record: &[Word], header: u32, counter: u32) {
    // SAFETY: it writes only the record's first two words and the ring's, which are all atomics.
    unsafe { (PROTOCOL.publish)(ring, record.as_ptr(), header, counter, record.len()) }
}

static PROTOCOL: LazyLock<Protocol> = LazyLock::new(|| {
    const RTLD_NOW: c_int = 2;
    let pointer_size = size_of::<usize>();
    let (ring, inline) = (ring_bytes(pointer_size), inline_words(pointer_size));
    let source = format!(
        "#include <stddef.h>
         #include <stdint.h>
         enum {{ TLD_KEY_WORDS = {KEY_WORDS}, TLD_RING_BYTES = {ring}, TLD_INLINE_WORDS = {inline}, TLD_MANY_CPUS = 0 }};
         {}
         void *const protocol[] = {{ tld_has_room, tld_publish }};",
        include_str!("protocol.h")
    );
    let library = env::temp_dir().join(format!("tld-protocol-{}.so", process::id()));
    let mut compiler = Command::new("cc");
    compiler.args(["-O2", "-shared", "-fPIC", "-xc", "-", "-o"]);
    let mut compiler = compiler
        .arg(&library)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let input = compiler.stdin.take();
    input.unwrap().write_all(source.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success());
    let path = CString::new(library.to_str().unwrap()).unwrap();
    // SAFETY: the library has no constructors, and `protocol` is two functions of these types.
    let protocol = unsafe {
        let table = dlsym(dlopen(path.as_ptr(), RTLD_NOW), c"protocol".as_ptr());
        *table.cast::<Protocol>().as_ref().unwrap()
    };
    fs::remove_file(library).unwrap();
    protocol
});
