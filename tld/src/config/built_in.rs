//! The INI files of `configs/` and `generators/`, which travel inside `tld`.

use std::sync::Arc;

use crate::error::Source;

macro_rules! built_in {
    ($($folder:literal: $($name:literal),+;)+) => {
        &[$($(($name, include_str!(concat!("../../../", $folder, "/", $name)))),+),+]
    };
}

/// The name and the text of each.
pub const BUILT_IN: &[(&str, &str)] = built_in! {
    "configs": "freertos.ini", "kernels.ini", "nuttx.ini", "rtems-kernel.ini",
        "libc.ini", "libc-heap.ini", "providers.ini", "rtems.ini", "rtems-api.ini",
        "rtems-posix.ini", "rtems-score.ini", "rtems-score-heap.ini", "rtems-score-object.ini",
        "rtems-score-thread.ini", "rtems-score-threadq.ini";
    "generators": "rtld-base.ini", "rtld-print.ini", "rtld-trace-buffer.ini";
};

pub fn source(name: &str, text: &str) -> Arc<Source> {
    Arc::new(Source {
        name: format!("<built-in>/{name}"),
        text: text.into(),
    })
}
