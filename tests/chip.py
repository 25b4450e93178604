"""A Cortex-M4 as a debug probe sees it, for real debug servers to talk to.

    chip.py jtag|pyocd FLASH RAM STATE

It runs no code. RAM is a file that a QEMU may be writing, at 0x21000000. STATE is a file that says
`running` or `halted`; `breakpoint` written there makes the core stop as at one. The first line of
output is the port on 127.0.0.1: of OpenOCD's remote_bitbang protocol, or of pyOCD's GDB server.
"""

import mmap
import socket
import sys
from pathlib import Path

RAM = 0x21000000
CPUID, DFSR = 0xE000ED00, 0xE000ED30
DHCSR, DCRSR, DCRDR = 0xE000EDF0, 0xE000EDF4, 0xE000EDF8
DWT_CTRL, FP_CTRL, ROM_TABLE = 0xE0001000, 0xE0002000, 0xE00FF000
HALTED_BY_REQUEST, HALTED_AT_BREAKPOINT = 1, 2
# Firmware may leave 32 registers here, by their numbers in DCRSR, and then those of a fault.
CORE, XPSR, FAULT_REGISTERS = RAM + 0xFFF000, 16, range(0xE000ED28, 0xE000ED3C)


class Core:
    """The memory and the debug registers."""

    def __init__(self, flash, ram, state):
        self.flash = Path(flash).read_bytes()
        with open(ram, "r+b") as file:
            self.bytes = mmap.mmap(file.fileno(), 0)
        self.words = memoryview(self.bytes).cast("I")
        self.state = Path(state)
        self.registers = {CPUID: 0x410FC241, DWT_CTRL: 0x40000001, FP_CTRL: 0x260, DHCSR: 0, DFSR: 0}
        parts = {0xE000E000: 0x00C, DWT_CTRL: 0x002, FP_CTRL: 0x003}
        for index, (base, part) in enumerate(parts.items()):
            self.registers[ROM_TABLE + 4 * index] = (base - ROM_TABLE) % 2**32 | 3
            self.identify(base, part, 0xE)
        self.identify(ROM_TABLE, 0x4C4, 1)
        self.halt(False)

    def identify(self, base, part, kind):
        ids = [4, 0, 0, 0, part & 255, 0xB0 | part >> 8, 0xB, 0, 0xD, kind << 4, 5, 0xB1]
        self.registers.update({base + 0xFD0 + 4 * index: byte for index, byte in enumerate(ids)})

    def halt(self, is_halted):
        self.is_halted = is_halted
        fresh = self.state.with_suffix(".new")
        fresh.write_text("halted" if is_halted else "running")
        fresh.replace(self.state)

    def read(self, address):
        if RAM <= address < RAM + len(self.bytes):
            return self.words[(address - RAM) // 4]
        if address == DHCSR:
            if self.state.read_text() == "breakpoint":
                self.registers[DFSR] |= HALTED_AT_BREAKPOINT
                self.halt(True)
            return self.registers[DHCSR] | 1 << 16 | (1 << 17 | 2 if self.is_halted else 1 << 24)
        if address == DCRDR:
            selected = self.registers.get(DCRSR, 0) & 127
            return (selected == XPSR) << 24 | (self.read(CORE + 4 * selected) if selected < 32 else 0)
        if address in FAULT_REGISTERS and address != DFSR:
            return self.read(CORE + 4 * 32 + address - FAULT_REGISTERS.start)
        return self.registers.get(address, int.from_bytes(self.flash[address : address + 4], "little"))

    def write(self, address, value, size):
        if RAM <= address < RAM + len(self.bytes):
            if size == 4:
                self.words[(address - RAM) // 4] = value
            else:
                lanes = value.to_bytes(4, "little")[address % 4 :]
                self.bytes[address - RAM : address - RAM + size] = lanes[:size]
        elif address == DHCSR:
            self.registers[DHCSR] = value & 0x2F
            is_halted = value & 3 == 3
            if is_halted != self.is_halted:
                self.registers[DFSR] |= is_halted * HALTED_BY_REQUEST
                self.halt(is_halted)
        elif address == DFSR:
            self.registers[DFSR] &= ~value
        elif address == FP_CTRL:
            self.registers[FP_CTRL] = 0x260 | value & 1
        else:
            self.registers[address] = value


class DebugPort:
    """An ADIv5 debug port with one memory access port. A `value` of None reads."""

    def __init__(self, core):
        self.core = core
        self.power, self.select, self.control, self.address = 0, 0, 0x23000042, 0

    def own(self, register, value=None):
        if value is None:
            return {0: 0x2BA01477, 4: self.power | self.power << 1, 8: self.select}.get(register, 0)
        if register == 4:
            self.power = value & 0x50000000
        if register == 8:
            self.select = value
        return 0

    def access(self, register, value=None):
        register = self.select & 0xFF0000F0 | register & 12
        if register == 0:
            if value is not None:
                # Packed transfers are not offered.
                self.control = value & ~0xA0 | 0x40
            return self.control
        if register == 4:
            self.address = self.address if value is None else value
            return self.address
        if not 0xC <= register < 0x20:
            return {0xFC: 0x24770011, 0xF8: ROM_TABLE | 3}.get(register, 0)
        address, size = self.address, 1 << (self.control & 7)
        if register != 0xC:
            address = address & ~15 | register & 12
        elif self.control & 0x10:
            self.address += size
        if value is None:
            return self.core.read(address & ~3)
        self.core.write(address, value, size)
        return 0


# For each state of a JTAG test access port, the next with TMS low and with TMS high.
TAP = {"reset": ("idle", "reset"), "idle": ("idle", "select DR")}
for name, beyond in ("DR", "select IR"), ("IR", "reset"):
    TAP[f"select {name}"] = (f"capture {name}", beyond)
    TAP[f"capture {name}"] = TAP[f"shift {name}"] = (f"shift {name}", f"exit {name}")
    TAP[f"exit {name}"] = (f"pause {name}", f"update {name}")
    TAP[f"pause {name}"] = (f"pause {name}", f"resume {name}")
    TAP[f"resume {name}"] = (f"shift {name}", f"update {name}")
    TAP[f"update {name}"] = ("idle", "select DR")
ABORT, DPACC, APACC, IDCODE = 8, 10, 11, 14


def serve_jtag(port):
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    wire, _ = listener.accept()
    wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    state, instruction, bits, length, clock, result = "reset", IDCODE, 0, 1, 0, 0
    while commands := wire.recv(1 << 16):
        answers = bytearray()
        for command in commands:
            if command == ord("R"):
                answers.append(ord("0") + (bits & 1))
            if not ord("0") <= command <= ord("7"):
                continue
            rises, clock = command & 4 > clock, command & 4
            if not rises:
                continue
            if state.startswith("shift"):
                bits = bits >> 1 | (command & 1) << length - 1
            elif state == "capture IR":
                bits, length = 1, 4
            elif state == "capture DR" and instruction in (ABORT, DPACC, APACC):
                bits, length = result << 3 | 2, 35
            elif state == "capture DR":
                bits, length = (0x4BA00477, 32) if instruction == IDCODE else (0, 1)
            state = TAP[state][command >> 1 & 1]
            if state == "reset":
                instruction = IDCODE
            elif state == "update IR":
                instruction = bits
            elif state == "update DR" and instruction in (DPACC, APACC):
                access = port.own if instruction == DPACC else port.access
                result = access((bits >> 1 & 3) * 4, None if bits & 1 else bits >> 3)
        wire.sendall(answers)


def serve_pyocd(port):
    from pyocd.core.session import Session
    from pyocd.gdbserver import GDBServer
    from pyocd.probe.debug_probe import DebugProbe

    def answer(value, now):
        return value if now else lambda: value

    class Probe(DebugProbe):
        vendor_name = product_name = unique_id = "model"
        is_open, capabilities = True, frozenset()
        supported_wire_protocols = (DebugProbe.Protocol.DEFAULT, DebugProbe.Protocol.SWD)
        wire_protocol = DebugProbe.Protocol.SWD

        def ignore(self, *arguments):
            pass

        open = close = connect = disconnect = flush = set_clock = is_reset_asserted = ignore

        def read_dp(self, register, now=True):
            return answer(port.own(register), now)

        def write_dp(self, register, value):
            port.own(register, value)

        def read_ap(self, register, now=True):
            return answer(port.access(register), now)

        def write_ap(self, register, value):
            port.access(register, value)

        def read_ap_multiple(self, register, count=1, now=True):
            return answer([port.access(register) for _ in range(count)], now)

        def write_ap_multiple(self, register, values):
            for value in values:
                port.access(register, value)

    # Given its probe and a built-in target, pyOCD searches for neither probes nor packs.
    options = {"target_override": "cortex_m", "connect_mode": "attach", "no_config": True}
    options |= {"gdbserver_port": 0, "serve_local_only": True, "stdio_mode": "off", "persist": True}
    with Session(Probe(), options=options) as session:
        server = GDBServer(session, core=0)
        server.start()
        print(server.port, flush=True)
        server.join()


if __name__ == "__main__":
    serve = {"jtag": serve_jtag, "pyocd": serve_pyocd}[sys.argv[1]]
    serve(DebugPort(Core(*sys.argv[2:])))
