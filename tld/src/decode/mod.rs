//! A trace file to events, and events to calls.
