//! Static probes in Rust. They describe themselves as those of `include/tld/probe.h` do.

mod argument;
mod assembly;

pub use self::argument::{Argument, Raw};
use crate::level::Level;

/// The code of an argument's type is one of these plus its size.
#[expect(missing_docs, reason = "the names say it")]
pub mod kind {
    pub const SIGNED: u32 = 100;
    pub const UNSIGNED: u32 = 200;
    pub const BOOL: u32 = 300;
    pub const FLOAT: u32 = 400;
    pub const POINTER: u32 = 500;
    pub const TEXT: u32 = 600;
}

/// Marks an event that is not a function boundary: `probe!(provider, name, LEVEL, arguments...)`.
///
/// It takes up to 12 integers, floats, `bool`s, `char`s, pointers, references and `&CStr`s. Each is
/// evaluated once, whether or not anything records it. A variable or a field names its argument,
/// and `name = value` names any other. In a program that `tld` has not linked, a probe costs one
/// test. On x86-64 Linux it is also a USDT probe.
///
/// ```
/// let (id, body) = (7_u32, [0_u8; 40]);
/// trace_buffer::probe!(web, request, MODULE, id, bytes = body.len(), method = c"GET");
/// trace_buffer::probe!(http-client, idle, DEBUG);
/// ```
///
/// The level must be one of the sixteen:
///
/// ```compile_fail,E0080
/// trace_buffer::probe!(web, request, MODUL);
/// ```
#[macro_export]
macro_rules! probe {
    ($($provider:ident)-+, $($name:ident)-+, $level:tt $(, $($arguments:tt)*)?) => {
        $crate::__probe_arguments!(
            (
                $crate::__probe_word!($($provider)+),
                $crate::__probe_word!($($name)+),
                stringify!($level)
            )
            [] [A0 a0 A1 a1 A2 a2 A3 a3 A4 a4 A5 a5 A6 a6 A7 a7 A8 a8 A9 a9 A10 a10 A11 a11]
            $($($arguments)*)?
        )
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __probe_word {
    ($first:ident $($rest:ident)*) => { concat!(stringify!($first) $(, "-", stringify!($rest))*) };
}

/// Gives each argument a type parameter, a variable and a name, and then writes the site.
#[doc(hidden)]
#[macro_export]
macro_rules! __probe_arguments {
    (($provider:expr, $name:expr, $level:expr) [$(($T:ident $v:ident $label:expr, $value:expr))*] $unused:tt) => {{
        const _: u8 = $crate::probe::level($level);
        #[inline(always)]
        #[allow(clippy::too_many_arguments)]
        fn __tld_site<$($T: $crate::probe::Raw),*>($($v: $T),*) {
            // SAFETY: the assembly only describes the site and loads an address. tld defines the
            // symbol with the very types that are described, and otherwise it is null.
            unsafe {
                $crate::__probe_usdt!($provider, $name, $($T $v)*);
                let recorder = $crate::__probe_find!(
                    concat!("\"__tld_probe.", $provider, ".", $name, "\""),
                    concat!(
                        ".pushsection .tld.probes, \"\"\n",
                        ".asciz \"names\", \"", $provider, "\", \"", $name, "\", \"",
                        module_path!(), ":", line!(), "\", \"", $level, $(", ", $label,)* "\"\n",
                        ".asciz \"types\", \"", $provider, "\", \"", $name, "\", \"", line!(),
                        "\", \"{level}", $(" {", stringify!($T), "}",)* "\"\n",
                        ".popsection"
                    ),
                    level = const $crate::probe::level($level), $($T = const $T::CODE,)*
                );
                if !recorder.is_null() {
                    ::core::mem::transmute::<*const (), extern "C" fn($($T),*)>(recorder)($($v),*);
                }
            }
        }
        __tld_site($($crate::probe::Argument::raw(&$value)),*)
    }};
    ($probe:tt $done:tt [] $($rest:tt)+) => {
        compile_error!("a probe takes at most 12 arguments")
    };
    ($probe:tt [$($done:tt)*] [$T:ident $v:ident $($unused:tt)*] $label:ident = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__probe_arguments!($probe [$($done)* ($T $v stringify!($label), $value)] [$($unused)*] $($($rest)*)?)
    };
    ($probe:tt [$($done:tt)*] [$T:ident $v:ident $($unused:tt)*] $($path:ident).+ $(, $($rest:tt)*)?) => {
        $crate::__probe_arguments!($probe [$($done)* ($T $v stringify!($($path).+), $($path).+)] [$($unused)*] $($($rest)*)?)
    };
    ($probe:tt [$($done:tt)*] [$T:ident $v:ident $($unused:tt)*] $value:expr $(, $($rest:tt)*)?) => {
        $crate::__probe_arguments!($probe [$($done)* ($T $v "", $value)] [$($unused)*] $($($rest)*)?)
    };
}

/// The number of the level with this name. It is evaluated when a probe is compiled.
pub const fn level(name: &str) -> u8 {
    match Level::parse(name.as_bytes()) {
        Some(level) => level.number(),
        None => panic!("a probe's level is 0 to 15, or a name such as INFO, MODULE or DEBUG"),
    }
}
