//! The tracing language.
