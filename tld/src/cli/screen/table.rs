//! `top`: drawn in place on a terminal, and printed again and again anywhere else.

use std::collections::VecDeque;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use super::console::{Console, Lines};
use super::{Intake, Totals};
use crate::capture::live::Screen;
use crate::decode::{Event, Trace};
use crate::error::{harmless, say};
use crate::export::filter::Filter;
use crate::export::line::Line;
use crate::export::top::Top;

const DRAW_AFTER: Duration = Duration::from_millis(120);
const PRINT_AFTER: Duration = Duration::from_secs(1);
/// How many of the console's last lines, and of tld's own, show under the table.
const LAST_LINES: usize = 5;

pub struct Table<'a> {
    top: Top<'a>,
    intake: Intake<'a>,
    lines: Lines,
    last_lines: VecDeque<String>,
    is_terminal: bool,
    /// When it was last shown, and with which totals.
    shown_at: Instant,
    shown: Option<Totals>,
    written: io::Result<()>,
}

impl<'a> Table<'a> {
    pub fn new(trace: &'a Trace, filter: &'a Filter) -> Self {
        Self {
            top: Top::new(trace, filter),
            intake: Intake::new(trace, filter),
            lines: Lines::new(Console::Cleaned),
            last_lines: VecDeque::new(),
            is_terminal: io::stdout().is_terminal()
                && std::env::var_os("TERM").is_none_or(|name| name != "dumb"),
            shown_at: Instant::now(),
            shown: None,
            written: Ok(()),
        }
    }

    /// The last table stays on the screen.
    pub fn finish(mut self) -> io::Result<()> {
        let rest = self.lines.rest();
        self.add_lines(&rest);
        self.show();
        self.intake.print_notes();
        self.written
    }

    fn add_lines(&mut self, text: &[u8]) {
        if !self.is_terminal {
            let _ = io::stderr().write_all(text);
            return;
        }
        let text = String::from_utf8_lossy(text);
        self.last_lines.extend(text.lines().map(without_colours));
        let surplus = self.last_lines.len().saturating_sub(LAST_LINES);
        self.last_lines.drain(..surplus);
    }

    fn show(&mut self) {
        let (width, height) = match self.is_terminal {
            true => terminal_size(),
            false => (usize::MAX, usize::MAX),
        };
        let time = Line::make(|line| _ = line.clock_time(self.intake.totals.time_ns));
        let mut lines = vec![
            format!("{}  {}", time.trim_start(), self.intake.totals.text()),
            String::new(),
        ];
        // The last row is the cursor's.
        let below = self.last_lines.len().min(height / 4);
        let room = height.saturating_sub(lines.len() + below + 2);
        lines.extend(self.top.lines(self.shown_at.elapsed(), width, room));
        lines.push(String::new());
        lines.extend(
            self.last_lines
                .iter()
                .skip(self.last_lines.len() - below)
                .cloned(),
        );

        let text = match self.is_terminal {
            false => lines.join("\n") + "\n",
            true => {
                // The first time, what was on the screen scrolls away and is not lost.
                let mut text =
                    "\n".repeat(if self.shown.is_none() { height } else { 0 }) + "\x1b[H";
                for line in lines.iter().take(height - 1) {
                    text.extend(line.chars().take(width - 1).chain("\x1b[K\n".chars()));
                }
                text + "\x1b[J"
            }
        };
        (self.shown_at, self.shown) = (Instant::now(), Some(self.intake.totals));
        if self.written.is_ok() {
            let mut out = io::stdout().lock();
            self.written = out.write_all(text.as_bytes()).and_then(|()| out.flush());
        }
    }
}

impl Screen for Table<'_> {
    fn event(&mut self, event: &Event<'_>) {
        self.intake.event(event);
        self.top.event(event);
    }

    fn console(&mut self, text: &[u8]) {
        let lines = self.lines.add(text);
        self.add_lines(&lines);
    }

    fn notice(&mut self, text: &str) {
        match self.is_terminal {
            true => self.add_lines(format!("tld: {}", harmless(text)).as_bytes()),
            false => say(text),
        }
    }

    fn refresh(&mut self) -> bool {
        let waited = self.shown_at.elapsed();
        let is_due = match self.is_terminal {
            true => waited >= DRAW_AFTER,
            false => waited >= PRINT_AFTER && self.shown != Some(self.intake.totals),
        };
        if is_due {
            self.show();
        }
        self.written.is_ok()
    }
}

/// A colour that was cut off with its line would spread over the table.
fn without_colours(line: &str) -> String {
    let mut parts = line.split('\x1b');
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once('m').map_or(part, |(_, text)| text));
    [first]
        .into_iter()
        .chain(rest)
        .collect::<String>()
        .replace(['\r', '\t'], " ")
}

/// Columns and rows.
fn terminal_size() -> (usize, usize) {
    // SAFETY: all zeros are a valid `winsize`, and the call only fills it in.
    let size = unsafe {
        let mut size: libc::winsize = std::mem::zeroed();
        libc::ioctl(1, libc::TIOCGWINSZ, &mut size);
        size
    };
    match (size.ws_col, size.ws_row) {
        (0, _) | (_, 0) => (80, 24),
        (columns, rows) => (columns.into(), rows.into()),
    }
}
