//! Tests that drive the `tld` command, with real compilers and simulators. A module a topic.

mod support;
mod tail_calls;

mod boards;

mod account;
mod behaviour;
mod cargo;
mod check;
mod choice;
mod configuration;
mod cost;
mod data;
mod faults;
mod generators;
mod kernels;
mod layers;
mod libraries;
mod limits;
mod linking;
mod linux;
mod manual;
mod patches;
mod probes;
mod query;
mod reading;
mod redirection;
mod rtems;
mod rust_shims;
mod saved;
mod shell;
mod signatures;
mod startup;

mod stock;
mod values;
mod viewers;
