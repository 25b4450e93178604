//! Tests that drive the `tld` command, with real compilers and simulators. A module a topic.

#![allow(dead_code, unused_imports)] // TEMPORARY: goes once the support has its users.

mod support;

mod configuration;
mod generators;
mod rtems;
mod shell;
mod startup;
