//! The `tld` command.

fn main() -> std::process::ExitCode {
    tld::cli::main()
}
