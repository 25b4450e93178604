//! `tld watch`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::reading::FilterOptions;
use super::run::seconds;
use super::screen::{Console, Format, Showing};
use crate::capture::live::ports::{self, Port};
use crate::capture::live::{Rule, openocd};
use crate::capture::{Image, Output};
use crate::error::{Error, Result};
use crate::select::Pattern;

/// Show a running board's records as they come, and save them
///
/// It outlasts resets and pulled cables. Ctrl-C ends it.
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").required(true),
    after_help = "Examples:\n  \
                  tld watch app.elf -o app.tld --serial /dev/ttyACM0 --baud 921600 --format tree\n  \
                  tld watch app.elf -o app.tld --tcp localhost:9090 --format top\n  \
                  tld watch app.elf -o app.tld --openocd localhost:6666 --disable 'HAL_GetTick'"
)]
pub struct Arguments {
    /// The program that tld linked, and that the board runs
    elf: PathBuf,
    /// Where to save the trace. Without this it is only shown
    #[arg(short, long, value_name = "TRACE")]
    output: Option<PathBuf>,
    /// Read what the firmware drains to this serial port
    #[arg(long, value_name = "DEVICE", group = "source")]
    serial: Option<String>,
    /// The serial port's speed [default: 115200]
    #[arg(long, value_name = "N", conflicts_with_all = ["tcp", "openocd"], value_parser = clap::value_parser!(u32).range(1..))]
    baud: Option<u32>,
    /// Read what the firmware drains from this server, such as a debugger's for RTT
    #[arg(long, value_name = "HOST:PORT", group = "source")]
    tcp: Option<String>,
    /// Read the rings through OpenOCD's Tcl port, while the core runs
    #[arg(long, value_name = "HOST:PORT", group = "source")]
    openocd: Option<String>,
    /// With --openocd, switch off the probes that match; or type `disable PATTERN` while it runs
    #[arg(long, value_name = "PATTERN", conflicts_with_all = ["serial", "tcp"])]
    disable: Vec<Pattern>,
    /// With --openocd, then switch on the probes that match; or type `enable PATTERN`
    #[arg(long, value_name = "PATTERN", conflicts_with_all = ["serial", "tcp"])]
    enable: Vec<Pattern>,
    /// How to show the records
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Show what this program of the tracing language prints, and its tables at the end
    #[arg(long, value_name = "PROGRAM")]
    query: Option<String>,
    /// End after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let image = &Image::open(&arguments.elf)?;
    let schema = image.schema()?;
    if schema.rings.cpus == 0 {
        let path = arguments.elf.display();
        return Err(Error::new(format!("`{path}` is a Linux program"))
            .help(format!("use `tld run {path} --watch text`")));
    }
    let selection = arguments.filter.selection()?;
    let showing = Showing::new(schema, arguments.format, arguments.query, &selection)?;
    let path = arguments.output.as_deref();
    let output = path.map(|path| Output::create(path, [&*arguments.elf]));
    let output = output.transpose()?;

    let rule = |enables| move |pattern| Rule { pattern, enables };
    let disabling = arguments.disable.into_iter().map(rule(false));
    let rules = disabling.chain(arguments.enable.into_iter().map(rule(true)));
    let baud = arguments.baud.unwrap_or(115_200);
    let serial = arguments.serial.map(|device| Port::Serial { device, baud });
    let (port, timeout) = (serial.or(arguments.tcp.map(Port::Tcp)), arguments.timeout);
    showing.watch(image, output, Console::Cleaned, |feed| match port {
        Some(port) => ports::watch(image, &port, timeout, feed),
        None => {
            let server = arguments.openocd.expect("clap requires a source");
            openocd::watch(image, &server, rules.collect(), timeout, feed)
        }
    })?;
    if let Some(path) = path {
        crate::error::say(&format!("the trace is in `{}`", path.display()));
    }
    Ok(ExitCode::SUCCESS)
}
