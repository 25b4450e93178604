//! `tld dump --gdb` against QEMU's server, and `--memory` on what GDB saves.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;

use object::{Object, ObjectSymbol};

use super::{Steps, program};
use crate::support::{Image, Program, Running, Target, events, repository, tld};

const TRACE: [&str; 4] = ["--trace", "step", "--buffer-size", "1K"];

/// A QEMU of the test's own, standing in for a board with a debug probe.
pub struct Board {
    pub qemu: Child,
    pub server: SocketAddr,
}

impl Board {
    fn start(target: Target, image: &Image, options: &[&str]) -> Self {
        Self::boot(target, &image.path, options)
    }

    pub fn boot(target: Target, elf: &Path, options: &[&str]) -> Self {
        let board: toml::Table = fs::read_to_string(target.directory().join("board.toml"))
            .unwrap()
            .parse()
            .unwrap();
        let mut words = board["simulator"]["command"]
            .as_array()
            .unwrap()
            .iter()
            .map(|word| word.as_str().unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let qemu = Command::new(words.next().unwrap())
            .args(words)
            .args(
                "-display none -monitor none -nic none -icount shift=0 -serial file:/dev/stdout"
                    .split(' '),
            )
            .args(
                "-chardev socket,id=gdb,fd=0,server=on,wait=off,nodelay=on -gdb chardev:gdb"
                    .split(' '),
            )
            .args(options)
            .arg("-kernel")
            .arg(elf)
            .stdin(OwnedFd::from(listener))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { qemu, server }
    }

    /// Runs `steps.c` until it has made its calls.
    fn waiting(target: Target, image: &Image) -> Self {
        let mut board = Self::start(target, image, &[]);
        board
            .qemu
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut [0; "waiting\n".len()])
            .unwrap();
        board
    }

    /// Sends commands and hangs up, which leaves the target halted. Gives every packet that came.
    fn ask(&self, commands: &[&str]) -> Vec<String> {
        let mut stream = BufReader::new(TcpStream::connect(self.server).unwrap());
        stream.get_ref().set_nodelay(true).unwrap();
        let mut answers = Vec::new();
        for command in commands {
            let sum = command.bytes().fold(0u8, u8::wrapping_add);
            stream
                .get_mut()
                .write_all(format!("${command}#{sum:02x}").as_bytes())
                .unwrap();
            let mut packet = Vec::new();
            stream.skip_until(b'$').unwrap();
            stream.read_until(b'#', &mut packet).unwrap();
            answers.push(String::from_utf8(packet).unwrap());
        }
        answers
    }

    /// QEMU announces the halt to a new client only if the target was running.
    fn was_running(&self) -> bool {
        self.ask(&["qC"])[0].starts_with("T02")
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.qemu.kill().unwrap();
        self.qemu.wait().unwrap();
    }
}

fn dump(image: &Image, way: &str, source: impl ToString) -> Command {
    let mut command = tld();
    command.current_dir(image.path.parent().unwrap());
    command
        .arg("dump")
        .arg(&image.path)
        .arg("-o")
        .arg(image.trace_path())
        .arg(way)
        .arg(source.to_string());
    command
}

fn address(image: &Image, name: &str) -> u64 {
    let bytes = fs::read(&image.path).unwrap();
    object::File::parse(&*bytes)
        .unwrap()
        .symbol_by_name(name)
        .unwrap()
        .address()
        & !1
}

fn gdb(image: &Image, commands: &[&str]) {
    let mut gdb = Command::new("gdb-multiarch");
    gdb.current_dir(image.path.parent().unwrap()).args([
        "-nx",
        "-batch",
        "-iex",
        "set debuginfod enabled off",
    ]);
    gdb.arg(&image.path)
        .args(commands.iter().flat_map(|command| ["-ex", command]))
        .succeeds();
}

#[test]
fn a_server_and_a_memory_image_give_the_same_trace_to_the_right_elf() {
    for target in Target::BOARDS {
        let program = program(target, "steps.c", &["-DCALLS=100"]);
        let (image, wrong) = (program.trace(&TRACE), program.trace(&TRACE[..2]));
        let board = Board::waiting(target, &image);

        assert!(
            dump(&wrong, "--gdb", board.server)
                .fails()
                .contains("is the wrong ELF")
        );
        dump(&image, "--gdb", board.server).succeeds();
        assert!(board.was_running(), "{target}");
        let expected = events(&image.trace_path());
        let steps = Steps::of(&expected);
        assert_eq!((steps.made(), steps.spans[&0].1), (200, 199), "{target}");
        dump(&image, "--gdb", board.server).succeeds();
        assert!(!board.was_running(), "{target}");

        let start = address(&image, "__tld_rings") & !0xFFFF;
        let save = format!("dump binary memory ram.bin {start} {}", start + 0x2_0000);
        gdb(&image, &[&format!("target remote {}", board.server), &save]);
        dump(&image, "--memory", "ram.bin").succeeds();
        assert_eq!(events(&image.trace_path()), expected, "{target}");
        assert!(
            dump(&wrong, "--memory", "ram.bin")
                .fails()
                .contains("is the wrong ELF")
        );
        assert!(
            dump(&image, "--memory", "steps.o")
                .fails()
                .contains("holds no trace")
        );
    }
}

#[test]
fn every_kind_of_dump_lists_the_calls_that_are_still_open() {
    let code = r#"#include <stdio.h>
        #include <tld.h>
        static void print(void *context, const char *text, size_t length) { fwrite(text, 1, length, stdout); }
        __attribute__((noipa)) void hang(int n) { tld_dump(print, NULL); puts("."); for (;;); }
        int main(void) { puts("waiting"); hang(7); }"#;
    let include = format!("-I{}", repository("trace-buffer/include").display());
    let program = Program::new(Target::Riscv).cflags(&[&include]);
    let program = program.code("main.c", code);
    let image = program.trace(&["--trace", "hang"]);
    let mut board = Board::waiting(Target::Riscv, &image);
    let mut log = Vec::new();
    let mut console = BufReader::new(board.qemu.stdout.as_mut().unwrap());
    console.read_until(b'.', &mut log).unwrap();
    fs::write(program.directory().join("log"), log).unwrap();
    let save = "dump binary memory ram.bin 0x80000000 0x80020000";
    gdb(&image, &[&format!("target remote {}", board.server), save]);

    let server = board.server.to_string();
    for (way, source) in [
        ("--log", "log"),
        ("--memory", "ram.bin"),
        ("--gdb", &server),
    ] {
        dump(&image, way, source).succeeds();
        let notes = tld().arg("report").arg(image.trace_path()).succeeds();
        assert!(notes.stderr.contains("hang(n=7), record 0"), "{way}");
    }
}

#[test]
fn a_target_halted_at_any_instruction_shows_only_whole_records() {
    for target in Target::BOARDS {
        let image = program(target, "steps.c", &["-DCALLS=100"]).trace(&TRACE);
        let board = Board::start(target, &image, &["-S"]);
        assert!(
            dump(&image, "--gdb", board.server)
                .succeeds()
                .stderr
                .contains("nothing yet")
        );
        let place = address(&image, "step");
        board.ask(&[&format!("Z0,{place:x},2"), "c", &format!("z0,{place:x},2")]);

        let mut made = 1;
        for _ in 0..500 {
            board.ask(&["s"]);
            dump(&image, "--gdb", board.server).succeeds();
            let steps = Steps::of(&events(&image.trace_path()));
            // The record in the making may count as lost.
            assert!(
                steps.lost <= 1 && (made..made + 2).contains(&steps.kept),
                "{target}: {steps:?}"
            );
            made = steps.kept;
            if made == 3 {
                break;
            }
        }
        assert_eq!(made, 3, "{target}");
    }
}

#[test]
fn a_dropped_connection_leaves_the_earlier_trace() {
    let image = program(Target::Riscv, "steps.c", &["-DCALLS=100"]).trace(&TRACE[..2]);
    let board = Board::waiting(Target::Riscv, &image);
    let cable = TcpListener::bind("127.0.0.1:0").unwrap();
    fs::write(image.trace_path(), "earlier").unwrap();
    let error = thread::scope(|scope| {
        scope.spawn(|| {
            let (client, server) = (
                cable.accept().unwrap().0,
                TcpStream::connect(board.server).unwrap(),
            );
            thread::scope(|scope| {
                scope.spawn(|| io::copy(&mut &client, &mut &server));
                io::copy(&mut (&server).take(9000), &mut &client).unwrap();
                client.shutdown(Shutdown::Both).unwrap();
            });
        });
        dump(&image, "--gdb", cable.local_addr().unwrap()).fails()
    });
    assert!(error.contains("cannot read the target"), "{error}");
    assert_eq!(fs::read(image.trace_path()).unwrap(), b"earlier");
}

#[test]
fn a_core_file_holds_a_linux_programs_last_calls() {
    let program = program(Target::Linux, "steps.c", &["-DCALLS=100"]).code(
        "greet.c",
        r#"__attribute__((noipa)) void greet(const char *text) {}
           __attribute__((constructor)) static void start(void) { greet("hello"); }"#,
    );
    let (image, wrong) = (
        program.trace(&["--trace", "step,greet"]),
        program.trace(&TRACE),
    );
    gdb(
        &image,
        &["set disable-randomization off", "run", "gcore core"],
    );
    dump(&image, "--memory", "core").succeeds();
    let events = events(&image.trace_path());
    let text = tld()
        .arg("report")
        .arg(image.trace_path())
        .succeeds()
        .stdout;
    assert!(text.contains(r#" "hello")"#), "{text}");
    assert_eq!(Steps::of(&events[2..]).kept, 200);
    assert!(
        dump(&wrong, "--memory", "core")
            .fails()
            .contains("is the wrong ELF")
    );
}
