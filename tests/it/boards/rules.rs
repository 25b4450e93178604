//! What tld adds keeps the rules of the CPU that the program's own code keeps.

use crate::support::{Program, Running, Target};

/// Each function of the disassembly: its name, and its instructions.
fn functions(target: Target, file: &std::path::Path) -> Vec<(String, Vec<String>)> {
    let mut objdump = target.tool("objdump");
    let text = objdump
        .args(["-d", "--no-show-raw-insn"])
        .arg(file)
        .succeeds()
        .stdout;
    let function = |text: &str| {
        let (heading, body) = text.split_once(">:\n")?;
        let instructions = body
            .lines()
            .filter_map(|line| Some(line.split_once('\t')?.1.trim().into()));
        Some((
            heading.rsplit_once('<')?.1.to_owned(),
            instructions.collect(),
        ))
    };
    text.split("\n\n").filter_map(function).collect()
}

#[test]
fn a_program_with_cet_has_landing_pads_in_all_that_is_added() {
    // A call within one file goes through a thunk. The linker reports any object without the marks.
    let code = "__attribute__((noinline)) int twice(int n) { return 2 * n; }
        int (*volatile pointer)(int) = twice;
        int main(int count, char **words) { (void)words; return twice(count) + pointer(count) - 4; }";
    let program = Program::new(Target::Linux)
        .cflags(&["-fcf-protection=full"])
        .code("main.c", code);
    let program = program.ldflags(&["-Wl,-z,cet-report=warning"]);
    let unmarked = program.plain().warnings;
    for shim in ["c", "rust"] {
        let image = program.trace(&["--trace", "twice", "--via", "wrap", "--shim", shim]);
        assert_eq!(image.warnings, unmarked);
        let mut added = functions(Target::Linux, &image.path);
        added.retain(|(name, _)| name.contains("twice") || name == "__tld_begin");
        assert!(added.len() >= 4, "{added:?}");
        assert!(
            added.iter().all(|(_, code)| code[0] == "endbr64"),
            "{added:?}"
        );
        assert_eq!(image.run().calls().len(), 4);
    }
}

#[test]
fn a_program_with_bti_has_landing_pads_in_its_shims() {
    let cpu = [
        "--target=arm-none-eabi",
        "-march=armv8.1-m.main+pacbti",
        "-mthumb",
        "-mfloat-abi=soft",
    ];
    let code = "__attribute__((noinline)) int twice(int n) { return 2 * n; }
        int (*volatile pointer)(int) = twice;
        void _start(void) { pointer(1); }";
    let program = Program::new(Target::Linux).file("main.c", code);
    let mut clang = std::process::Command::new("clang");
    clang.current_dir(program.directory()).args(cpu);
    clang
        .args([
            "-mbranch-protection=bti",
            "-O2",
            "-g",
            "-ffunction-sections",
            "-c",
            "main.c",
        ])
        .succeeds();
    let flags = [
        "--board",
        "cortex-m",
        "--clock-rate",
        "1MHz",
        "-c",
        "clang",
        "--trace",
        "twice",
        "--",
    ];
    let link = ["-fuse-ld=lld", "-nostdlib", "main.o", "-o", "traced"];
    program.tld(&[&flags[..], &cpu, &link].concat()).succeeds();
    let mut added = functions(Target::Mps2, &program.directory().join("traced"));
    added.retain(|(name, _)| name.contains("twice"));
    assert!(added.len() >= 2, "{added:?}");
    assert!(
        added.iter().all(|(_, code)| code[0].contains("bti")),
        "{added:?}"
    );
}

/// On a UT699, a load of a word or less must not come just before a store or a double load that
/// does not depend on it. In a delay slot, what comes next cannot be known.
#[test]
fn no_load_of_the_recorder_meets_the_ut699s_erratum() {
    let code = "__attribute__((noipa)) int twice(int n) { return 2 * n; } int main(void) { return twice(0); }";
    let program = Program::new(Target::Leon3)
        .cflags(&["-mfix-ut699"])
        .code("main.c", code);
    let image = program.trace(&["--trace", "twice"]);
    let own = functions(Target::Leon3, &program.plain().path);
    let mut loads = 0;
    for (name, code) in functions(Target::Leon3, &image.path) {
        let is_added = own.iter().all(|(plain, _)| *plain != name);
        for [before, load, after] in code.array_windows().filter(|_| is_added) {
            if load.starts_with("ld") && !load.starts_with("ldd") {
                loads += 1;
                let is_transfer = ["b", "call", "jmp", "ret"]
                    .iter()
                    .any(|start| before.starts_with(start))
                    && !before.starts_with("b,a");
                let is_access = after.starts_with("ldd")
                    || after.starts_with("st") && !after.starts_with("std")
                    || after.starts_with("clr") && after.contains('[');
                let depends = after.contains(load.rsplit(' ').next().unwrap());
                assert!(
                    !is_transfer && (depends || !is_access),
                    "{name}: {before}; {load}; {after}"
                );
            }
        }
    }
    assert!(loads > 100, "{loads}");
    assert_eq!(image.run().calls(), ["> twice(0)", "< twice = 0"]);
}
