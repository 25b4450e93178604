//! Sends datagrams to itself from one task while another counts, and ends in a panic.
#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cortex_m as _;
use cortex_m_semihosting::{debug, hprintln};
use embassy_executor::Spawner;
use embassy_futures::yield_now;
use smoltcp::iface::{Config, Interface, SocketSet, SocketStorage};
use smoltcp::phy::{self, Device, DeviceCapabilities, Medium};
use smoltcp::socket::udp::{PacketBuffer, PacketMetadata, Socket};
use smoltcp::time::Instant;
use smoltcp::wire::{HardwareAddress, IpAddress, IpCidr};

const PORT: u16 = 7;

static TURNS: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
struct Packet([u8; 128], usize);

/// A network that holds one packet.
struct Wire(Option<Packet>);

impl Device for Wire {
    type RxToken<'a> = Packet;
    type TxToken<'a> = &'a mut Wire;

    fn receive(&mut self, _: Instant) -> Option<(Packet, &mut Wire)> {
        Some((self.0.take()?, self))
    }

    fn transmit(&mut self, _: Instant) -> Option<&mut Wire> {
        self.0.is_none().then_some(self)
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.medium = Medium::Ip;
        capabilities.max_transmission_unit = 128;
        capabilities
    }
}

impl phy::RxToken for Packet {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(&self.0[..self.1])
    }
}

impl phy::TxToken for &mut Wire {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, write: F) -> R {
        write(&mut self.0.insert(Packet([0; 128], length)).0[..length])
    }
}

fn weigh(round: u8, length: usize) -> u32 {
    u32::from(round) * 100 + length as u32
}

fn say_goodbye() {
    hprintln!("goodbye");
}

#[embassy_executor::task]
async fn count() {
    loop {
        TURNS.fetch_add(1, Relaxed);
        yield_now().await;
    }
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    spawner.must_spawn(count());
    let (mut wire, home) = (Wire(None), IpAddress::v4(127, 0, 0, 1));
    let mut interface = Interface::new(Config::new(HardwareAddress::Ip), &mut wire, Instant::ZERO);
    interface.update_ip_addrs(|addresses| addresses.push(IpCidr::new(home, 8)).unwrap());
    let mut rooms = [([PacketMetadata::EMPTY; 2], [0; 64]); 2];
    let [received, sent] = (rooms.each_mut())
        .map(|(headers, bytes)| PacketBuffer::new(&mut headers[..], &mut bytes[..]));
    let mut storage = [SocketStorage::EMPTY];
    let mut sockets = SocketSet::new(&mut storage[..]);
    let socket = sockets.add(Socket::new(received, sent));
    sockets.get_mut::<Socket>(socket).bind(PORT).unwrap();
    for round in 1..=3 {
        let message = [round; 5];
        sockets
            .get_mut::<Socket>(socket)
            .send_slice(&message, (home, PORT))
            .unwrap();
        while !sockets.get::<Socket>(socket).can_recv() {
            interface.poll(Instant::ZERO, &mut wire, &mut sockets);
            yield_now().await;
        }
        let (echo, _) = sockets.get_mut::<Socket>(socket).recv().unwrap();
        hprintln!("{:?} weighs {}", echo, weigh(echo[0], echo.len()));
    }
    panic!("after {} turns", TURNS.load(Relaxed));
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    hprintln!("{}", info.message());
    say_goodbye();
    debug::exit(debug::EXIT_SUCCESS);
    loop {}
}
