//! Watching a running board through OpenOCD's Tcl port, with no code on the target.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use super::Feed;
use super::reconnect::{Break, Contact};
use super::running::{Memory, Rings};
use super::switches::{Rule, Switches};
use crate::capture::blocks::Part;
use crate::capture::file::Order;
use crate::capture::gdb::{PATIENCE, is_transient};
use crate::capture::rings::Layout;
use crate::capture::{Image, tcp};
use crate::error::{Error, Result};

/// How long to leave the probe alone when nothing has changed.
const REST: Duration = Duration::from_millis(25);
/// How often to check that the board has not been flashed with another image.
const CHECK_IMAGE_AFTER: Duration = Duration::from_secs(1);
/// Ends a command, and its answer.
const END: u8 = 0x1A;
const MOST_WORDS_A_READ: usize = 1024;
const MAX_ANSWER_BYTES: usize = 16 * MOST_WORDS_A_READ;
const HELP: &str =
    "start OpenOCD 0.12 or later, and give its Tcl port, which is localhost:6666 by default";

pub fn watch(
    image: &Image,
    server: &str,
    rules: Vec<Rule>,
    timeout: Option<Duration>,
    feed: &Feed,
) -> Result<()> {
    let layout = Layout::of(image)?;
    let (mut rings, mut switches) = (Rings::new(&layout), Switches::new(image, rules)?);
    let order = Order::of(layout.schema);
    let (mut has_matched, mut has_read) = (false, false);
    let open = || {
        let mut tcl = Tcl {
            stream: BufReader::new(tcp::connect(server)?),
            order,
        };
        match tcl.run("info commands read_memory")?.as_str() {
            "read_memory" => Ok(tcl),
            _ => Err(io::Error::other("it has no command `read_memory`")),
        }
    };
    let follow = |mut tcl: Tcl, contact: &mut Contact<'_>| {
        let mut checked: Option<Instant> = None;
        loop {
            let is_last = !contact.is_wanted();
            if checked.is_none_or(|time| time.elapsed() >= CHECK_IMAGE_AFTER) {
                match (
                    layout.is_loaded(|address, into| tcl.read(address, into))?,
                    has_matched,
                ) {
                    (true, _) => (has_matched, checked) = (true, Some(Instant::now())),
                    (false, true) => {
                        return Err(io::Error::other("the board runs another image").into());
                    }
                    (false, false) => return Err(Break::Failed(image.mismatch("the board", None))),
                }
            }
            // A probe is slow, and the rings of all CPUs must arrive together to be put in order.
            let mut parts = Vec::new();
            let polled = rings.poll(&mut tcl, &mut |part| parts.push(part));
            if polled.is_ok() {
                has_read = true;
                contact.confirm();
            }
            parts.into_iter().for_each(|part| feed.part(part));
            let has_changed = polled?;
            switches.serve(&mut tcl, rings.are_in_use(), feed)?;
            if is_last {
                if let Some(tables) = read_tables(&layout, &mut tcl)? {
                    feed.part(tables);
                }
                return Ok(());
            }
            if !has_changed {
                thread::sleep(REST);
            }
        }
    };
    Contact::new(feed, server, timeout).keep(HELP, open, follow)?;
    match has_read {
        true => Ok(()),
        false => Err(
            Error::new(format!("the board could not be read through `{server}`"))
                .help("check that OpenOCD's current target can read memory while it runs"),
        ),
    }
}

/// A script's tables, if two reads in a row find them the same.
fn read_tables(layout: &Layout<'_>, tcl: &mut Tcl) -> io::Result<Option<Part>> {
    const TRIES: usize = 4;
    let mut earlier = None;
    for _ in 0..TRIES {
        let mut bytes = vec![0; (layout.tables.end - layout.tables.start) as usize];
        tcl.read(layout.tables.start, &mut bytes)?;
        if earlier.as_ref() == Some(&bytes) {
            return Ok(Some(Part::Tables(bytes)));
        }
        earlier = Some(bytes);
    }
    Ok(None)
}

struct Tcl {
    stream: BufReader<TcpStream>,
    order: Order,
}

impl Tcl {
    fn run(&mut self, command: &str) -> io::Result<String> {
        // An error's text would otherwise come back like any result.
        let caught = format!("format %d%s [catch {{{command}}} tld_result] $tld_result");
        (self.stream.get_mut()).write_all(&[caught.as_bytes(), &[END]].concat())?;
        let (mut answer, start) = (Vec::new(), Instant::now());
        while answer.pop_if(|byte| *byte == END).is_none() {
            let room = MAX_ANSWER_BYTES.saturating_sub(answer.len()) as u64;
            match io::Read::take(&mut self.stream, room).read_until(END, &mut answer) {
                Ok(0) => {
                    return Err(io::Error::other(if room == 0 {
                        "it is not a Tcl port"
                    } else {
                        "it was closed"
                    }));
                }
                Err(reason) if !is_transient(&reason) => return Err(reason),
                _ if start.elapsed() > PATIENCE => {
                    return Err(io::Error::other("it gives no answer"));
                }
                _ => {}
            }
        }
        let answer = String::from_utf8_lossy(&answer);
        match answer.strip_prefix('0') {
            Some(result) => Ok(result.to_owned()),
            None => Err(refusal(answer.get(1..).unwrap_or_default())),
        }
    }
}

fn refusal(answer: &str) -> io::Error {
    let answer: String = answer.trim().chars().take(100).collect();
    io::Error::other(format!("OpenOCD answered {answer:?}"))
}

/// The bytes of one access: whole words wherever the place allows.
fn width(address: u64, length: usize) -> usize {
    if address.is_multiple_of(4) && length.is_multiple_of(4) {
        4
    } else {
        1
    }
}

impl Memory for Tcl {
    fn read(&mut self, address: u64, into: &mut [u8]) -> io::Result<()> {
        let width = width(address, into.len());
        let step = width * MOST_WORDS_A_READ;
        for (piece, address) in into.chunks_mut(step).zip((address..).step_by(step)) {
            let count = piece.len() / width;
            let answer = self.run(&format!("read_memory {address:#x} {} {count}", 8 * width))?;
            let number = |text: &str| u32::from_str_radix(text.strip_prefix("0x")?, 16).ok();
            let numbers: Option<Vec<u32>> = answer.split_whitespace().map(number).collect();
            let numbers = numbers.filter(|numbers| numbers.len() == count);
            let numbers = numbers.ok_or_else(|| refusal(&answer))?;
            piece.copy_from_slice(&match width {
                4 => self.order.words(&numbers),
                _ => numbers.iter().map(|&number| number as u8).collect(),
            });
        }
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let width = width(address, bytes.len());
        let number = |bytes: &[u8]| {
            self.order
                .word(bytes, 0)
                .unwrap_or(bytes[0].into())
                .to_string()
        };
        let numbers = bytes
            .chunks(width)
            .map(number)
            .collect::<Vec<_>>()
            .join(" ");
        self.run(&format!(
            "write_memory {address:#x} {} {{{numbers}}}",
            8 * width
        ))
        .map(drop)
    }
}
