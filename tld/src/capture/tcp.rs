//! Connecting to a server that the user has named.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::time::Duration;

use super::gdb::{PATIENCE, POLL};

const CONNECT_TIME: Duration = Duration::from_secs(3);

/// `server` is `HOST:PORT`, or as in GDB `:PORT` for this machine. Reads time out after [`POLL`].
pub fn connect(server: &str) -> io::Result<TcpStream> {
    let host = if server.starts_with(':') {
        "localhost"
    } else {
        ""
    };
    let mut result = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in format!("{host}{server}").to_socket_addrs()? {
        result = result.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIME));
    }
    let stream = result?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(POLL))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    // A pulled cable closes nothing. These make reads fail some seven seconds after it.
    for (level, option, value) in [
        (libc::SOL_SOCKET, libc::SO_KEEPALIVE, 1i32),
        (libc::IPPROTO_TCP, libc::TCP_KEEPIDLE, 2),
        (libc::IPPROTO_TCP, libc::TCP_KEEPINTVL, 1),
        (libc::IPPROTO_TCP, libc::TCP_KEEPCNT, 5),
    ] {
        // SAFETY: the socket is open, and each option takes the four bytes of an `int`.
        unsafe {
            libc::setsockopt(
                stream.as_raw_fd(),
                level,
                option,
                (&raw const value).cast(),
                4,
            )
        };
    }
    Ok(stream)
}
