//! Getting a trace out of a process, a simulator or a board, and into a file.
