//! Patches on AArch64.

use super::oracle::{Registers, assignments, compare_on, with_clang, with_gcc};
use crate::support::{Program, Target};

const VIRT: Target = Target::AArch64;

const AARCH64: Registers = Registers {
    pc: "PC",
    sp: "SP",
    link: "X30",
    return_address: |link| link,
    arguments: &["X00", "X01", "X02", "X03", "X04", "X05", "X06", "X07"],
    parse: assignments,
};

#[test]
fn compiled_code_records_what_qemu_logs() {
    for flags in [
        "-O0",
        "-Os -mcmodel=tiny",
        "-O2 -mbranch-protection=standard",
    ] {
        compare_on(VIRT.into(), &AARCH64, with_gcc(flags));
    }
    let clang = "--target=aarch64-none-elf -mstrict-align -O2";
    let headers = VIRT.directory().join("include");
    compare_on(VIRT.into(), &AARCH64, with_clang(clang, headers));
}

#[test]
fn literals_conditions_registers_and_flags_come_through() {
    let program = Program::new(VIRT).source("patches/aarch64.c");
    let plain = program.plain().run();
    assert!(
        plain.console.starts_with("7 -9 1 0 0 0 2 2 2 8\n"),
        "{plain:?}"
    );
    let names = "literal,signed_literal,own_address,if_*,by_pointer,twice";
    let run = program.trace(&["--via", "patch", "--trace", names]).run();
    run.assert_same_as(&plain);
    let leaf = |name| format!("> {name}(); < {name} = null");
    let caller = |name, value| {
        format!(
            "> {name}(); > twice({value}); < twice = {}; < {name} = null",
            2 * value
        )
    };
    let conditional = ["if_unequal", "if_not_zero", "if_odd"];
    let leaves = ["literal", "signed_literal", "own_address"]
        .into_iter()
        .chain(conditional);
    let expected: Vec<_> = (leaves.map(leaf))
        .chain(conditional.map(|name| caller(name, 1)))
        .chain([caller("by_pointer", 4)])
        .collect();
    assert_eq!(run.calls().join("; "), expected.join("; "));

    // The first goes by a tuned routine, and a trigger by the general one.
    for flags in [&[][..], &["--trigger", "untouched"]] {
        let chosen = ["--via", "patch", "--trace", "untouched"];
        let run = program.trace(&[&chosen, flags].concat()).run();
        run.assert_same_as(&plain);
        assert_eq!(run.calls().len(), 2 * 576);
    }
}
