//! Which probes a link has, and what each records.
