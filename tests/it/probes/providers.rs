//! The shipped providers mean the same on each C library. RTEMS's are in `rtems::providers`.

use std::path::Path;

use super::program;
use crate::support::{Running, Target, tld};

/// What a script sees of some probes: it has their stable names and mapped arguments.
pub fn query(trace: &Path, script: &str) -> Vec<String> {
    let text = tld().arg("query").arg(trace).arg(script).succeeds().stdout;
    text.lines().map(String::from).collect()
}

/// Checks a trace of `heap:*` and `test:*` in `probes/heap.c`.
pub fn assert_heap_is_mapped(trace: &Path) {
    let script = r#"
        test:begin { printf "begin\n" }
        test:got { printf "got %x\n", block }
        test:end { printf "end\n" }
        heap:alloc:entry { printf "alloc %d %d\n", arg0, size }
        heap:alloc:return { printf "gives %x\n", retval }
        heap:free:entry { printf "free %x\n", address }
        heap:calloc:entry { printf "calloc %d %d\n", count, arg1 }
        heap:realloc:entry { printf "realloc %d\n", size }"#;
    let mut lines = query(trace, script);
    lines.drain(..=lines.iter().position(|line| line == "begin").unwrap());
    let address = lines[2]
        .strip_prefix("got ")
        .unwrap_or_else(|| panic!("{lines:?}"));
    let first =
        format!("alloc 123 123; gives {address}; got {address}; free {address}; calloc 7 11");
    assert_eq!(lines[..5].join("; "), first);
    assert!(lines.iter().any(|line| line == "realloc 4321"), "{lines:?}");
}

#[test]
fn heap_probes_mean_the_same_on_every_c_library() {
    for target in Target::ALL {
        let main = "void allocate(void);\nint main(void) { allocate(); return 0; }\n";
        let program = program(target).source("probes/heap.c").code("main.c", main);
        let run = program.trace(&["--trace", "heap:*,test:*"]).run();
        assert_heap_is_mapped(&run.trace);
    }
}

#[test]
fn io_and_locks_are_mapped_on_glibc() {
    let source = r#"
        #include <fcntl.h>
        #include <pthread.h>
        #include <tld.h>
        #include <unistd.h>
        static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        int main(void) {
          int fd = open("/dev/null", O_WRONLY);
          TLD_PROBE(test, has, INFO, fd, &mutex);
          pthread_mutex_lock(&mutex);
          if (write(fd, "abc", 3) != 3) return 1;
          pthread_mutex_unlock(&mutex);
          return close(fd);
        }"#;
    let image = program(Target::Linux)
        .cflags(&["-D_FILE_OFFSET_BITS=64", "-D_FORTIFY_SOURCE=2"])
        .code("main.c", source)
        .trace(&["--trace", "io:*,lockstat:*,test:*"]);
    let script = r#"
        io:open:entry { printf "open %d\n", flags }
        test:has { printf "%d %x\n", fd, mutex }
        lockstat:acquire:entry, lockstat:release:entry { printf "lock %x\n", lock }
        io:write:entry { printf "write %d %d\n", fd, size }
        io:close:entry { printf "close %d\n", fd }"#;
    let lines = query(&image.run().trace, script);
    let (fd, lock) = lines[1].split_once(' ').unwrap();
    let expected =
        format!("open 1; {fd} {lock}; lock {lock}; write {fd} 3; lock {lock}; close {fd}");
    assert_eq!(lines.join("; "), expected);
}

#[test]
fn a_users_provider_has_a_level_and_stable_names() {
    let ini = "[tracer]\nproviders = http-client\n\n[http-client]\nlevel = MODULE\nprobe = batch: server_serve(_, requests)\n";
    let program = super::server(Target::Riscv).file("t.ini", ini);
    let run = program
        .trace(&[
            "-C",
            "t.ini",
            "--trace",
            "server_*",
            "--loglevel",
            "debug_module",
        ])
        .run();
    assert_eq!(run.calls().len(), 2, "{:?}", run.calls());
    assert_eq!(
        query(
            &run.trace,
            r#"http-client:batch:entry { printf "%d\n", requests }"#
        ),
        ["5"]
    );
}

#[test]
fn a_users_probe_with_no_function_is_a_warning() {
    let ini = "[tracer]\nproviders = web\ntrace = web:*\n[web]\n\
               probe = up: elsewhere, up: server_start\nprobe = down: server_sotp\n";
    let program = super::server(Target::Linux).file("t.ini", ini);
    let said = program.trace(&["-C", "t.ini"]).warnings;
    for part in ["`web:down`", "t.ini:6:9", "did you mean `server_stop`?"] {
        assert!(said.contains(part) && !said.contains("web:up"), "{said}");
    }
    let excluded = program.trace(&["-C", "t.ini", "--exclude", "web:d*"]);
    assert_eq!(excluded.warnings, "");
}

#[test]
fn newlibs_own_writes_and_picolibcs_own_locks_are_seen() {
    let source = "#include <stdio.h>\n#include <stdlib.h>\nvoid *volatile block;\n\
                  int main(void) { block = malloc(1); return puts(\"abc\") < 0; }";
    let trace = |target, pattern| {
        program(target)
            .code("main.c", source)
            .trace(&["--trace", pattern])
            .run()
    };
    let script = "io:write:entry { print fd, size }";
    assert_eq!(
        query(&trace(Target::Mps2, "io:*").trace, script),
        ["1 3", "1 1"]
    );
    let script = "lockstat:acquire:entry, lockstat:release:entry { print probe, lock }";
    let lines = query(&trace(Target::Riscv, "lockstat:*").trace, script);
    assert!(lines[0].starts_with("lockstat:acquire:entry "), "{lines:?}");
    assert_eq!(lines[1], lines[0].replace("acquire", "release"));
}
