//! What compilers and linkers must be told to make code that fits a program.

use std::ffi::OsString;

use object::elf::RelocationType;

/// How code is compiled for a CPU.
pub trait Tools {
    fn c_flags(&self) -> CFlags;
    /// The soft-float target for the recorder, or what there is none for. `cflags` are the shims'.
    fn rust_target(&self, cflags: &[OsString]) -> Result<RustTarget, Unsupported>;
    /// What Rust shims that pass floats are compiled for.
    fn rust_floats(&self, cflags: &[OsString]) -> RustFloats;
    fn objects(&self) -> Objects;
}

#[derive(Clone, Debug)]
pub struct CFlags {
    /// Those that choose the CPU, if the build attributes tell it.
    pub cpu: Option<Vec<String>>,
    /// Those that the program's float ABI needs. Each yields to a given flag of the same name, as
    /// do those after it.
    pub float_abi: Vec<String>,
    /// Without this, clang compiles for the host.
    pub clang_triple: Option<&'static str>,
    /// When `-ffixed-f0` and so on keep GCC's code out of the floating-point registers.
    pub reserves_floats: Reserving,
    /// Keeps GCC from reaching our variables by a base register, as they lie in plain `.bss`.
    pub no_small_data: Option<&'static str>,
    /// A relocation that not every linker knows, and the flag for a program that has none.
    pub relaxation: Option<(RelocationType, &'static str)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reserving {
    Never,
    /// GCC then cannot compile a function that has a float among its arguments.
    WithoutFloats,
    /// The registers' names start with `prefix`.
    Always {
        prefix: &'static str,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RustTarget {
    /// Targets whose code the CPU can run, best first.
    pub triples: Vec<&'static str>,
    /// Options for `rustc -C`.
    pub codegen: Vec<String>,
    /// Whether rustup has `core` for it.
    pub is_prebuilt: bool,
}

impl RustTarget {
    pub(super) fn prebuilt(triples: &[&'static str]) -> Self {
        Self {
            triples: triples.into(),
            codegen: Vec::new(),
            is_prebuilt: true,
        }
    }
}

/// What Rust cannot compile for.
#[derive(Clone, Copy, Debug)]
pub enum Unsupported {
    Cpu,
    Because(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RustFloats {
    /// The recorder's target passes floats as the program does.
    AsRecorder,
    /// It does with this further flag, and needs no second `core`.
    WithFlag(&'static str),
    Target(RustTarget),
    Unavailable,
}

/// What is special about a CPU's object files.
#[derive(Clone, Copy, Debug)]
pub struct Objects {
    /// The section of build attributes.
    pub attributes: Option<&'static str>,
    /// How the names of its own unwind tables start, if it has others than `.eh_frame`.
    pub unwind_tables: &'static [&'static str],
    /// The bits of `e_flags` that give the float ABI, in which all objects must agree.
    pub float_flags: u32,
    /// The float ABI's name, where a linker may take objects that disagree on it.
    pub float_abi: Option<&'static str>,
}

/// How the compiler flags start that a shim must share with the program.
pub const ABI_FLAGS: &[&str] = &[
    "-m32",
    "-m64",
    "-mabi=",
    "-maix-struct-return",
    "-march=",
    "-marm",
    "-mbig-endian",
    "-mbranch-protection=",
    "-mcmodel=",
    "-mcpu=",
    "-meabi",
    "-mfix-",
    "-mflat",
    "-mfloat-abi=",
    "-mfpu",
    "-mhard-float",
    "-misa-spec=",
    "-mlittle-endian",
    "-mlong-calls",
    "-mlong-double-",
    "-mno-app-regs",
    "-mno-eabi",
    "-mno-fpu",
    "-mno-pic-data-is-text-relative",
    "-mno-red-zone",
    "-mno-relax",
    "-mno-unaligned-access",
    "-mpic-register=",
    "-msdata=",
    "-msingle-pic-base",
    "-msoft-float",
    "-mstrict-align",
    "-msvr4-struct-return",
    "-mthumb",
    "-ffixed-",
    "-fno-short-enums",
    "-fshort-enums",
    "-fshort-wchar",
];
