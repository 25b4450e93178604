//! The types that a probe can record.

use core::ffi::{CStr, c_char};
use core::ptr::{self, NonNull};

use super::kind;

/// A value that can be an argument of a probe.
#[diagnostic::on_unimplemented(
    message = "a probe cannot record `{Self}`",
    note = "it takes integers, floats, bool, char, pointers, references and &CStr"
)]
pub trait Argument {
    /// What it is passed as.
    type Raw: Raw;
    /// The value to record.
    fn raw(&self) -> Self::Raw;
}

/// A value as it is passed to the function that records it.
///
/// # Safety
/// It must be passed as the C type that `CODE` stands for.
pub unsafe trait Raw: Copy {
    /// One of [`kind`].
    const KIND: u32;
    /// How the type is described to `tld`.
    const CODE: u32 = Self::KIND + size_of::<Self>() as u32;
    /// How it is described to USDT tools.
    const USDT_SIZE: i32 =
        size_of::<Self>() as i32 * if Self::KIND == kind::SIGNED { -1 } else { 1 };
    /// Its bits, for USDT tools.
    fn word(self) -> u64;
}

/// A pointer to a string that ends in a zero byte.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

macro_rules! raw {
    ($kind:ident: $($type:ty),+ => |$value:ident| $word:expr) => {$(
        // SAFETY: C has a type of this kind and size.
        unsafe impl Raw for $type {
            const KIND: u32 = kind::$kind;
            #[inline]
            fn word(self) -> u64 {
                let $value = self;
                $word as u64
            }
        }
    )+};
}

raw!(SIGNED: i8, i16, i32, i64, isize => |value| value);
raw!(UNSIGNED: u8, u16, u32, u64, usize => |value| value);
raw!(BOOL: bool => |value| value);
raw!(FLOAT: f32, f64 => |value| value.to_bits());
raw!(POINTER: *const () => |value| value.addr());
raw!(TEXT: Text => |value| value.0.addr());

macro_rules! argument {
    ($([$($generics:tt)*] $type:ty => $raw:ty: |$value:ident| $convert:expr;)+) => {$(
        impl<$($generics)*> Argument for $type {
            type Raw = $raw;
            #[inline]
            fn raw(&self) -> $raw {
                let $value = self;
                $convert
            }
        }
    )+};
    ($($type:ty),+) => {
        argument!($([] $type => $type: |value| *value;)+);
    };
}

argument! {
    [] char => u32: |value| u32::from(*value);
    [] &CStr => Text: |value| Text(value.as_ptr());
    [T: ?Sized] *const T => *const (): |value| value.cast();
    [T: ?Sized] *mut T => *const (): |value| value.cast_const().cast();
    [T: ?Sized] NonNull<T> => *const (): |value| value.as_ptr().cast_const().cast();
    [T] &T => *const (): |value| ptr::from_ref::<T>(value).cast();
    [T] &mut T => *const (): |value| ptr::from_ref::<T>(value).cast();
}
argument!(
    i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, bool, f32, f64
);
