//! The client's side of GDB's remote protocol.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

/// The time limit that a connection's reads must have before it is given to [`Gdb::connect`].
pub const POLL: Duration = Duration::from_millis(100);
/// How long a server may take to answer.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// The longest packet that we accept, after decompression.
const MAX_PACKET_BYTES: usize = 1 << 20;
/// How often a packet may be damaged on its way.
const MAX_RETRIES: u32 = 5;

/// Why the target stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// `signal` is one of GDB's numbers, which the constants here name.
    Signal { signal: u8, thread: Option<String> },
    /// The target has exited or been killed.
    Gone,
}

impl Stop {
    pub const INTERRUPT: u8 = 2;
    pub const BREAKPOINT: u8 = 5;

    pub fn parse(packet: &str) -> Option<Self> {
        let signal = u8::from_str_radix(packet.get(1..3)?, 16).ok()?;
        let mut fields = packet[3..].split(';');
        let thread = fields.find_map(|field| Some(field.strip_prefix("thread:")?.to_owned()));
        match packet.as_bytes()[0] {
            b'S' | b'T' => Some(Self::Signal { signal, thread }),
            b'W' | b'X' => Some(Self::Gone),
            _ => None,
        }
    }
}

pub struct Gdb<S> {
    stream: BufReader<S>,
    /// The last packet sent, in case the server asks for it again.
    sent: Vec<u8>,
    /// The most bytes of memory that one packet can bring.
    read_size: usize,
    /// Whether the server has reported a stop that nothing asked for.
    pub stopped_unasked: bool,
}

impl<S: Read + Write> Gdb<S> {
    pub fn connect(stream: S) -> io::Result<Self> {
        let stream = BufReader::new(stream);
        let mut gdb = Self {
            stream,
            sent: Vec::new(),
            read_size: 128,
            stopped_unasked: false,
        };
        let features = gdb.request("qSupported:swbreak+;hwbreak+")?;
        let size = features
            .split(';')
            .find_map(|feature| feature.strip_prefix("PacketSize="));
        if let Some(size) = size.and_then(|size| usize::from_str_radix(size, 16).ok()) {
            // Whole words, which a debug probe reads fastest.
            gdb.read_size = (size.saturating_sub(4) / 2).clamp(16, MAX_PACKET_BYTES / 4) & !3;
        }
        Ok(gdb)
    }

    /// Sends a command that has one answer. An empty answer means that the server lacks it.
    pub fn request(&mut self, command: &str) -> io::Result<String> {
        self.send(command)?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            let packet = self.answer(deadline)?;
            if command != "?" && Stop::parse(&packet).is_some() {
                self.stopped_unasked = true;
            } else if printed(&packet).is_none() {
                return Ok(packet);
            }
        }
    }

    /// Sends a command whose answer must be `OK`.
    pub fn order(&mut self, command: &str) -> io::Result<()> {
        match self.request(command)? {
            answer if answer == "OK" => Ok(()),
            answer => Err(refusal(command, &answer)),
        }
    }

    /// Sends a command whose answer is bytes.
    pub fn fetch(&mut self, command: &str) -> io::Result<Vec<u8>> {
        let answer = self.request(command)?;
        unhex(&answer)
            .filter(|bytes| !bytes.is_empty())
            .ok_or_else(|| refusal(command, &answer))
    }

    /// What one of the server's own commands prints.
    pub fn monitor(&mut self, command: &str) -> io::Result<String> {
        self.send(&format!("qRcmd,{}", hex(command.as_bytes())))?;
        let (mut text, deadline) = (Vec::new(), Instant::now() + PATIENCE);
        loop {
            let packet = self.answer(deadline)?;
            match printed(&packet) {
                Some(more) => text.extend(more),
                None if Stop::parse(&packet).is_some() => self.stopped_unasked = true,
                // The last packet may hold text too, in place of `OK`.
                None => {
                    text.extend(unhex(&packet).unwrap_or_default());
                    return Ok(String::from_utf8_lossy(&text).into());
                }
            }
        }
    }

    /// One of the XML files in which the server describes the target.
    pub fn description(&mut self, name: &str) -> io::Result<String> {
        let mut text = String::new();
        loop {
            let (offset, size) = (text.len(), self.read_size);
            let answer =
                self.request(&format!("qXfer:features:read:{name}:{offset:x},{size:x}"))?;
            match answer.split_at_checked(1) {
                Some(("m", more)) if !more.is_empty() && offset < MAX_PACKET_BYTES => text += more,
                Some(("l", last)) => return Ok(text + last),
                _ => return Ok(text),
            }
        }
    }

    pub fn read(&mut self, mut address: u64, mut into: &mut [u8]) -> io::Result<()> {
        while !into.is_empty() {
            let command = format!("m{address:x},{:x}", into.len().min(self.read_size));
            let bytes = self.fetch(&command)?;
            // A server may give fewer bytes than it was asked for.
            let filled = into
                .split_off_mut(..bytes.len())
                .ok_or_else(|| refusal(&command, "too much"))?;
            filled.copy_from_slice(&bytes);
            address = address.wrapping_add(bytes.len() as u64);
        }
        Ok(())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.order(&format!("M{address:x},{:x}:{}", bytes.len(), hex(bytes)))
    }

    /// Sends a command, and waits for no answer.
    pub fn send(&mut self, command: &str) -> io::Result<()> {
        self.sent = format!("${command}#{:02x}", checksum(command.as_bytes())).into_bytes();
        self.stream.get_mut().write_all(&self.sent)
    }

    /// Stops a running target, unless it has just stopped for a reason of its own.
    pub fn halt(&mut self) -> io::Result<Stop> {
        self.stream.get_mut().write_all(&[0x03])?;
        self.wait(PATIENCE)?.ok_or_else(silence)
    }

    /// Waits for a running target to stop.
    pub fn wait(&mut self, time: Duration) -> io::Result<Option<Stop>> {
        let deadline = Instant::now() + time;
        while let Some(packet) = self.receive(deadline)? {
            if let Some(stop) = Stop::parse(&packet) {
                return Ok(Some(stop));
            }
        }
        Ok(None)
    }

    fn answer(&mut self, deadline: Instant) -> io::Result<String> {
        self.receive(deadline)?.ok_or_else(silence)
    }

    /// The next packet, if one starts before `deadline`.
    fn receive(&mut self, deadline: Instant) -> io::Result<Option<String>> {
        let mut retries = 0;
        while retries <= MAX_RETRIES {
            match self.byte(deadline)? {
                None => return Ok(None),
                Some(b'-') => {
                    retries += 1;
                    self.stream.get_mut().write_all(&self.sent)?;
                }
                Some(b'$') => {
                    let packet = self.packet()?;
                    // After its last packet, a server may close without waiting for this.
                    let _ =
                        self.stream
                            .get_mut()
                            .write_all(if packet.is_some() { b"+" } else { b"-" });
                    if packet.is_some() {
                        return Ok(packet);
                    }
                    retries += 1;
                }
                Some(_) => {}
            }
        }
        Err(io::Error::other("packets keep arriving damaged"))
    }

    /// What follows a `$`, if its checksum is right.
    fn packet(&mut self) -> io::Result<Option<String>> {
        let deadline = Instant::now() + PATIENCE;
        let mut raw = Vec::new();
        while raw.len() < 3 || raw[raw.len() - 3] != b'#' {
            raw.push(self.byte(deadline)?.ok_or_else(silence)?);
            if raw.len() > MAX_PACKET_BYTES {
                return Ok(None);
            }
        }
        let (body, trailer) = raw.split_at(raw.len() - 3);
        let intact = unhex(&String::from_utf8_lossy(&trailer[1..])) == Some(vec![checksum(body)]);
        Ok(expand(body).filter(|_| intact))
    }

    fn byte(&mut self, deadline: Instant) -> io::Result<Option<u8>> {
        while self.stream.buffer().is_empty() {
            if Instant::now() >= deadline {
                return Ok(None);
            }
            match self.stream.fill_buf() {
                Ok([]) => {
                    return Err(io::Error::new(
                        ErrorKind::UnexpectedEof,
                        "the connection was closed",
                    ));
                }
                Err(reason) if !is_transient(&reason) => return Err(reason),
                _ => {}
            }
        }
        let byte = self.stream.buffer()[0];
        self.stream.consume(1);
        Ok(Some(byte))
    }
}

pub fn is_transient(reason: &io::Error) -> bool {
    matches!(
        reason.kind(),
        ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
    )
}

fn silence() -> io::Error {
    io::Error::new(
        ErrorKind::TimedOut,
        format!("no answer came in {PATIENCE:?}"),
    )
}

fn refusal(command: &str, answer: &str) -> io::Error {
    io::Error::other(format!(
        "the server answered `{command}` with `{:.40}`",
        answer.escape_debug().to_string()
    ))
}

fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, &byte| sum.wrapping_add(byte))
}

/// The text in a packet that only prints something.
fn printed(packet: &str) -> Option<Vec<u8>> {
    unhex(packet.strip_prefix('O')?)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn unhex(text: &str) -> Option<Vec<u8>> {
    let digit = |digit: u8| char::from(digit).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair[0])? << 4 | digit(*pair.get(1)?)?) as u8);
    text.as_bytes().chunks(2).map(byte).collect()
}

/// Undoes escapes and run lengths.
fn expand(body: &[u8]) -> Option<String> {
    let (mut bytes, mut plain) = (body.iter(), Vec::with_capacity(body.len()));
    while let Some(&byte) = bytes.next() {
        match byte {
            b'}' => plain.push(bytes.next()? ^ 0x20),
            b'*' => {
                let length = plain.len() + usize::from(bytes.next()?.checked_sub(29)?);
                plain.resize(
                    Some(length).filter(|&length| length <= MAX_PACKET_BYTES)?,
                    *plain.last()?,
                );
            }
            _ => plain.push(byte),
        }
    }
    Some(String::from_utf8_lossy(&plain).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A server with fixed answers, which keeps what it is sent.
    struct Scripted {
        says: io::Cursor<String>,
        heard: Vec<u8>,
    }

    impl Read for Scripted {
        fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
            self.says.read(into)
        }
    }

    impl Write for Scripted {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.heard.write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    fn packet(body: &str) -> String {
        format!("+${body}#{:02x}", checksum(body.as_bytes()))
    }

    fn connect(says: &[String]) -> Gdb<Scripted> {
        let says = io::Cursor::new(packet("PacketSize=100") + &says.concat());
        Gdb::connect(Scripted {
            says,
            heard: Vec::new(),
        })
        .unwrap()
    }

    #[test]
    fn memory_arrives_despite_damage_chatter_and_compression() {
        let mut gdb = connect(&[
            "-$dead#00".into(),
            packet("O6869"),
            packet("0* 12"),
            packet("ab"),
        ]);
        let mut memory = [0xFF; 4];
        gdb.read(0x20, &mut memory).unwrap();
        assert_eq!(memory, [0, 0, 0x12, 0xAB]);
        let heard = String::from_utf8(gdb.stream.into_inner().heard).unwrap();
        assert!(
            heard.ends_with("+$m20,4#2f$m20,4#2f-++$m23,1#2f+"),
            "{heard}"
        );
    }

    #[test]
    fn bad_answers_are_errors() {
        for answer in ["E01", "", "0011223344", "zz"] {
            assert!(
                connect(&[packet(answer)]).read(0, &mut [0; 4]).is_err(),
                "{answer}"
            );
        }
    }
}
