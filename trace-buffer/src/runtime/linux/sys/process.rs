//! Processes and threads.

use core::arch::asm;

use super::{address, fill, number, plain};

pub fn process_id() -> u32 {
    plain(number::GETPID, []).unwrap_or(0) as u32
}

pub fn thread_id() -> u32 {
    plain(number::GETTID, []).unwrap_or(0) as u32
}

pub fn thread_exists(thread: u32) -> bool {
    const ESRCH: usize = 3;
    plain(number::KILL, [thread as usize, 0]) != Err(ESRCH)
}

pub fn has_seccomp_filter() -> bool {
    const PR_GET_SECCOMP: usize = 21;
    matches!(plain(number::PRCTL, [PR_GET_SECCOMP]), Ok(1..))
}

/// Asks in the way that `valgrind.h` defines, which does nothing on a real CPU.
pub fn is_under_valgrind() -> bool {
    const RUNNING_ON_VALGRIND: usize = 0x1001;
    let answer: usize;
    let request = [RUNNING_ON_VALGRIND, 0, 0, 0, 0, 0];
    // SAFETY: the rotations add up to none.
    unsafe {
        asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &request, inlateout("rdx") 0usize => answer,
            options(nostack),
        );
    }
    answer != 0
}

/// Whether orphans below this process become its children.
pub fn adopts_orphans() -> bool {
    const PR_GET_CHILD_SUBREAPER: usize = 37;
    process_id() == 1 || fill::<u32, _>(number::PRCTL, [PR_GET_CHILD_SUBREAPER, 0], 1) != 0
}

/// Runs `task` in a child that borrows this process's memory but has descriptors of its own, and
/// waits for it. No signal tells of it, and no debugger follows it.
///
/// # Safety
/// `stack` must be the aligned end of enough unused memory. Signals must be blocked.
pub unsafe fn run_apart<F: FnMut()>(stack: *mut u8, mut task: F) {
    const CLONE_VM_VFORK: usize = 0x4100;
    const CLONE_UNTRACED: usize = 0x80_0000;
    const SIGCHLD: usize = 17;
    const WALL: usize = 0x4000_0000;

    extern "C" fn enter<F: FnMut()>(task: &mut F) -> ! {
        task();
        exit()
    }

    // An emulator may know only the flags of a plain `vfork`.
    for flags in [CLONE_VM_VFORK | CLONE_UNTRACED, CLONE_VM_VFORK | SIGCHLD] {
        let child: isize;
        // SAFETY: the child runs on its own stack and never returns, while this thread stands still.
        unsafe {
            asm!(
                "syscall", "test rax, rax", "jnz 2f", "mov rdi, r12", "call r13", "2:",
                inlateout("rax") number::CLONE => child,
                in("rdi") flags, in("rsi") stack,
                in("r12") &raw mut task, in("r13") enter::<F> as *const (),
                lateout("rcx") _, lateout("r11") _,
            );
        }
        if child > 0 {
            let _ = plain(number::WAIT4, [child as usize, 0, WALL]);
            return;
        }
    }
}

/// Forks, and returns whether this is the copy. A sibling ends with the same signal as its maker.
pub fn fork(as_sibling: bool) -> Option<bool> {
    const CLONE_PARENT: usize = 0x8000;
    const SIGCHLD: usize = 17;
    let flags = if as_sibling { CLONE_PARENT } else { SIGCHLD };
    let forked = plain(number::CLONE, [flags]);
    forked.ok().map(|child| child == 0)
}

/// Leaves the program's session and folder, and takes `name`, which ends in a zero byte.
pub fn become_daemon(name: &[u8]) {
    const PR_SET_NAME: usize = 15;
    let _ = plain(number::SETSID, []);
    let _ = plain(number::CHDIR, [address(b"/\0")]);
    let _ = plain(number::PRCTL, [PR_SET_NAME, address(name)]);
}

/// Asks for a larger share of the CPU, which takes a privilege.
pub fn try_to_raise_priority() {
    const NICE: isize = -10;
    let _ = plain(number::SETPRIORITY, [0, 0, NICE as usize]);
}

pub fn exit() -> ! {
    loop {
        let _ = plain(number::EXIT, [0]);
    }
}
