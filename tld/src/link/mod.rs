//! The link itself.
