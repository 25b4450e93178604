//! A port in Rust. The link looks for these `tld_port_` symbols; `os/bare.rs` is its side.

/// What the recorder needs from a board: masking, a clock, and who is running.
///
/// Name the type with [`set_port!`](crate::set_port), and give the board's file
/// `function = "tld_port_clock"` in its `[clock]` table, beside the clock's rate and width.
///
/// ```
/// # fn disable_interrupts() -> bool { true }
/// # fn enable_interrupts() {}
/// # fn timer() -> u32 { 0 }
/// struct MyBoard;
///
/// // SAFETY: there is one CPU, and `mask` keeps all its interrupts out.
/// unsafe impl trace_buffer::Port for MyBoard {
///     fn mask() -> usize {
///         disable_interrupts().into()
///     }
///
///     unsafe fn unmask(were_enabled: usize) {
///         if were_enabled != 0 {
///             enable_interrupts();
///         }
///     }
///
///     fn clock() -> u64 {
///         timer().into()
///     }
///
///     fn in_interrupt() -> bool {
///         false
///     }
/// }
///
/// trace_buffer::set_port!(MyBoard);
/// ```
///
/// # Safety
///
/// From `mask` to the matching `unmask`, the caller must stay on its CPU, and no other task may run
/// there. Pairs must nest. No two CPUs may have one `cpu` number. `mask`, `unmask` and `cpu` must
/// call nothing that is traced.
pub unsafe trait Port {
    /// Keeps out this CPU's interrupts, and returns what [`Port::unmask`] needs to undo that.
    fn mask() -> usize;

    /// Undoes one [`Port::mask`].
    ///
    /// # Safety
    ///
    /// `state` must be what the latest `mask` on this CPU that is not yet undone returned.
    unsafe fn unmask(state: usize);

    /// Reads a free-running counter. It is called while masked, for each record.
    fn clock() -> u64;

    /// Whether an interrupt handler is running.
    fn in_interrupt() -> bool;

    /// A number for the running task. In an interrupt, that is the interrupted one.
    fn task() -> u32 {
        0
    }

    /// The running CPU, from 0. It is asked only if the link has more than one.
    fn cpu() -> usize {
        0
    }
}

/// Makes a type that implements [`Port`] the program's port. Use it once.
#[macro_export]
macro_rules! set_port {
    ($port:ty) => {
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn tld_port_mask() -> usize {
                <$port as $crate::Port>::mask()
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn tld_port_unmask(state: usize) {
                // SAFETY: the recorder passes what its latest `tld_port_mask` returned.
                unsafe { <$port as $crate::Port>::unmask(state) }
            }

            #[unsafe(no_mangle)]
            extern "C" fn tld_port_clock() -> u64 {
                <$port as $crate::Port>::clock()
            }

            #[unsafe(no_mangle)]
            extern "C" fn tld_port_in_interrupt() -> bool {
                <$port as $crate::Port>::in_interrupt()
            }

            #[unsafe(no_mangle)]
            extern "C" fn tld_port_task() -> u32 {
                <$port as $crate::Port>::task()
            }

            #[unsafe(no_mangle)]
            extern "C" fn tld_port_cpu() -> usize {
                <$port as $crate::Port>::cpu()
            }
        };
    };
}

/// Masking by the application's `critical-section` implementation.
#[cfg(all(feature = "critical-section", target_os = "none"))]
mod critical {
    use critical_section::RestoreState;

    #[repr(C)]
    union State {
        word: usize,
        restore: RestoreState,
    }

    const _: () = assert!(
        size_of::<State>() == size_of::<usize>(),
        "the state of this critical-section implementation does not fit in a word"
    );

    #[unsafe(no_mangle)]
    unsafe extern "C" fn tld_port_critical_mask() -> usize {
        let mut state = State { word: 0 };
        // SAFETY: the recorder pairs and nests its calls. The state is an integer, a `bool` or
        // nothing, so every byte of the word has a value.
        unsafe {
            state.restore = critical_section::acquire();
            state.word
        }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn tld_port_critical_unmask(word: usize) {
        // SAFETY: the recorder passes what its latest `tld_port_critical_mask` returned.
        unsafe { critical_section::release(State { word }.restore) }
    }
}
