//! The assembly of a probe site, for each CPU.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __probe_load {
    ($symbol:expr) => {
        concat!("mov {to}, qword ptr [rip + ", $symbol, "@GOTPCREL]")
    };
}

#[cfg(all(target_arch = "aarch64", target_os = "none"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __probe_load {
    ($symbol:expr) => {
        concat!(
            "ldr {to}, 991f\nb 992f\n.balign 8\n991: .quad ",
            $symbol,
            "\n992:"
        )
    };
}

#[cfg(all(target_arch = "arm", target_os = "none"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __probe_load {
    ($symbol:expr) => {
        concat!(
            "ldr {to}, 991f\nb 992f\n.balign 4\n991: .word ",
            $symbol,
            "\n992:"
        )
    };
}

#[cfg(all(target_arch = "riscv32", target_os = "none"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __probe_load {
    ($symbol:expr) => {
        concat!(
            "lui {to}, %hi(",
            $symbol,
            ")\naddi {to}, {to}, %lo(",
            $symbol,
            ")"
        )
    };
}

#[cfg(target_arch = "sparc")]
#[doc(hidden)]
#[macro_export]
macro_rules! __probe_load {
    ($symbol:expr) => {
        concat!(
            "sethi %hi(",
            $symbol,
            "), {to}\nor {to}, %lo(",
            $symbol,
            "), {to}"
        )
    };
}

cfg_select! {
    all(not(miri), any(
        all(target_arch = "x86_64", target_os = "linux"),
        all(any(target_arch = "aarch64", target_arch = "arm", target_arch = "riscv32"), target_os = "none"),
        target_arch = "sparc",
    )) => {
        /// The address of a weak symbol, which stable Rust cannot declare.
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __probe_find {
            ($symbol:expr, $description:expr, $($operands:tt)*) => {{
                let address: *const ();
                ::core::arch::asm!(
                    $description,
                    concat!(".weak ", $symbol, "\n.hidden ", $symbol),
                    $crate::__probe_load!($symbol),
                    to = out(reg) address,
                    $($operands)*
                    options(pure, nomem, nostack, preserves_flags)
                );
                address
            }};
        }
    }
    _ => {
        /// On any other target a probe only evaluates its arguments.
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __probe_find {
            ($($unused:tt)*) => { ::core::ptr::null::<()>() };
        }
    }
}

/// See `TLD_USDT` in `include/tld/probe.h`.
#[cfg(all(target_os = "linux", target_arch = "x86_64", not(miri)))]
#[doc(hidden)]
#[macro_export]
macro_rules! __probe_usdt {
    ($provider:expr, $name:expr, $($T:ident $v:ident)*) => {
        ::core::arch::asm!(
            ".ifndef _.stapsdt.base",
            ".pushsection .stapsdt.base, \"aG\", @progbits, .stapsdt.base, comdat",
            ".weak _.stapsdt.base",
            ".hidden _.stapsdt.base",
            "_.stapsdt.base: .byte 0",
            ".popsection",
            ".endif",
            "990: nop",
            ".reloc 990b, R_X86_64_NONE, _.stapsdt.base",
            ".pushsection .note.stapsdt, \"?\", @note",
            ".balign 4",
            ".long 8, 992f - 991f, 3",
            ".asciz \"stapsdt\"",
            "991: .quad 990b, _.stapsdt.base, 0",
            concat!(".asciz \"", $provider, "\", \"", $name, "\", \"", $crate::__probe_usdt!(@ $($T $v)*), "\""),
            "992: .balign 4",
            ".popsection",
            $($T = const $T::USDT_SIZE, $v = in(reg) $v.word(),)*
            options(att_syntax, readonly, nostack, preserves_flags)
        )
    };
    (@) => { "" };
    (@ $T:ident $v:ident) => { concat!("{", stringify!($T), "}@{", stringify!($v), "}") };
    (@ $T:ident $v:ident $($rest:tt)+) => {
        concat!($crate::__probe_usdt!(@ $T $v), " ", $crate::__probe_usdt!(@ $($rest)+))
    };
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64", not(miri))))]
#[doc(hidden)]
#[macro_export]
macro_rules! __probe_usdt {
    ($($unused:tt)*) => {};
}
