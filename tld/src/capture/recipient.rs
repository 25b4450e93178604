//! Who gets the trace and the console of a simulated run.

use std::io::{self, Write};

use super::assemble::Assembler;
use super::blocks::Part;
use super::file::TraceFile;
use super::live::Feed;
use super::{Image, Output};
use crate::error::Result;

pub enum Recipient<'a> {
    /// The firmware is only run.
    Nobody,
    File(Box<Assembler<'a>>),
    Watch(&'a Feed),
}

impl<'a> Recipient<'a> {
    pub fn saving(image: &'a Image, output: Option<Output>) -> Result<Self> {
        let file = output.map(|output| TraceFile::start(output, image, Some(0)));
        Ok(match file.transpose()? {
            Some(file) => Self::File(Assembler::new(file).into()),
            None => Self::Nobody,
        })
    }

    pub(super) fn take(&mut self, part: Part) -> Result<()> {
        match self {
            Self::Nobody => {}
            Self::File(assembler) => assembler.take(part)?,
            Self::Watch(feed) => feed.part(part),
        }
        Ok(())
    }

    pub(super) fn print(&self, text: &[u8]) {
        match self {
            Self::Watch(feed) => feed.console(text),
            // With nobody reading, the firmware still runs and its trace is still saved.
            Self::Nobody | Self::File(_) => {
                let _ = io::stdout()
                    .write_all(text)
                    .and_then(|()| io::stdout().flush());
            }
        }
    }
}
