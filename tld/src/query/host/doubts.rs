//! Why a query's answer may be incomplete.

use std::cell::Cell;

use crate::decode::counted;
use crate::error::Warning;

#[derive(Default)]
pub(super) struct Doubts {
    pub lost: u64,
    pub pauses: u64,
    pub without_entry: u64,
    pub without_result: u64,
    pub unreadable_texts: Cell<u64>,
    pub unread: Cell<u64>,
    pub cut_texts: Cell<u64>,
    pub lacks_priorities: Cell<bool>,
}

impl Doubts {
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let mut tell = |count: u64, noun: &str, message: &str, help: &str| {
            let message = message.replace("{}", &counted(count, noun));
            warnings.extend((count > 0).then(|| Warning::new(message).help(help)));
        };
        tell(
            self.lost,
            "record",
            "the figures may be incomplete: the trace has lost {}",
            "trace fewer functions, raise --buffer-size, or run the program on the target with --script",
        );
        tell(
            self.pauses,
            "time",
            "the figures may be incomplete: recording broke off {}",
            "`tld report` shows where",
        );
        tell(
            self.without_entry,
            "return",
            "the figures are incomplete: skipped {} whose entry is not in the trace",
            "arguments and `duration` come from the entry",
        );
        tell(
            self.without_result,
            "return",
            "the figures are incomplete: skipped {} whose result is not known",
            "they are tail calls: trace the functions that they jump to as well",
        );
        tell(
            self.unreadable_texts.get(),
            "string",
            "the trace lacks {}, shown by address instead",
            "link with --strings BYTES to capture `const char *` arguments",
        );
        tell(
            self.unread.get(),
            "value",
            "took 0 for {} that the trace does not hold",
            "a pointer was null or unreadable, or an index lay beyond what was captured",
        );
        tell(
            self.cut_texts.get(),
            "string",
            "the trace has only the start of {}",
            "link with a larger --strings BYTES",
        );
        tell(
            self.lacks_priorities.get().into(),
            "",
            "this trace has no priorities, so they read as 0",
            "only a kernel that the link knows has them",
        );
        warnings
    }
}
