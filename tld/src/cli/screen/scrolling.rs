//! Records and the console, a line after another.

use std::io::{self, Write};

use super::Intake;
use super::console::{Console, Lines};
use crate::capture::live::Screen;
use crate::decode::{Event, EventKind, Trace};
use crate::error::say;
use crate::export::View;
use crate::export::filter::Filter;

pub struct Scrolling<'a> {
    view: &'a mut dyn View,
    filter: &'a Filter,
    intake: Intake<'a>,
    lines: Lines,
    /// Whether the view has standard output to itself.
    is_apart: bool,
    /// Whether the console has left its line unfinished.
    is_mid_line: bool,
    /// After a failure the trace is still saved, but nothing more is shown.
    written: io::Result<()>,
}

impl<'a> Scrolling<'a> {
    pub fn new(
        (trace, filter): (&'a Trace, &'a Filter),
        view: &'a mut dyn View,
        console: Console,
        is_apart: bool,
    ) -> Self {
        Self {
            view,
            filter,
            intake: Intake::new(trace, filter),
            lines: Lines::new(console),
            is_apart,
            is_mid_line: false,
            written: Ok(()),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        let rest = self.lines.rest();
        self.print(&rest);
        self.notice(&self.intake.totals.text());
        self.intake.print_notes();
        self.written
    }

    fn write(&mut self, write: impl FnOnce(&mut dyn View) -> io::Result<()>) {
        if self.written.is_ok() {
            self.written = write(self.view);
        }
    }

    fn print(&mut self, text: &[u8]) {
        let Some(&last) = text.last() else { return };
        self.is_mid_line = last != b'\n';
        self.write(|view| view.flush());
        if self.is_apart {
            let _ = io::stderr().write_all(text);
        } else {
            self.write(|_| {
                io::stdout()
                    .write_all(text)
                    .and_then(|()| io::stdout().flush())
            });
        }
    }

    fn end_line(&mut self) {
        if self.is_mid_line {
            self.print(b"\n");
        }
    }
}

impl Screen for Scrolling<'_> {
    fn event(&mut self, event: &Event<'_>) {
        self.intake.event(event);
        if !self.is_apart && self.filter.takes(event) {
            self.end_line();
        }
        if !self.view.is_satisfied() {
            self.write(|view| view.event(event));
        }
        // JSON has no line for it.
        if self.is_apart && matches!(event.kind, EventKind::Reset) {
            self.notice("the target was reset");
        }
    }

    fn console(&mut self, text: &[u8]) {
        let lines = self.lines.add(text);
        self.print(&lines);
    }

    fn notice(&mut self, text: &str) {
        self.end_line();
        self.write(|view| view.flush());
        say(text);
    }

    fn refresh(&mut self) -> bool {
        let prompt = self.lines.overdue();
        self.print(&prompt);
        self.write(|view| view.flush());
        self.written.is_ok() && !self.view.is_satisfied()
    }
}
