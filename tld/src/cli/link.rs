//! `tld [OPTIONS] -- LINK-ARGS...`

use std::process::ExitCode;

use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> Result<ExitCode> {
    Err(Error::new("linking is not built yet"))
}
