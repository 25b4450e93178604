//! What the readers make of programs that jump, switch stacks and pass pointers.

use crate::support::{Program, Running, Target, repository};

#[test]
fn a_call_after_an_exception_is_not_shown_inside_the_call_that_threw() {
    // The first goes through a thunk, being in its caller's file, and the second through `hop`.
    let code = "int far(int), after(int);
        __attribute__((noinline)) int near(int n) { if (n) throw n; return n; }
        __attribute__((noinline)) static int hop(int n) { return far(n) + 1; }
        int main(int n, char **) {
            try { near(n); } catch (int) {}
            after(1);
            try { hop(n); } catch (int) {}
            return after(0);
        }";
    let other = "int far(int n) { if (n) throw n; return n; } int after(int n) { return n; }";
    let program = Program::new(Target::Linux).compiler("g++");
    let program = program.cflags(&["-ffunction-sections"]);
    let program = program.code("main.cc", code).code("other.cc", other);
    let image = program.trace(&["--trace", "near,far,after"]);
    let run = image.run();
    let tree = run.read("report").args(["--format", "tree"]).succeeds();
    let column = tree.stdout.find("call").unwrap();
    let calls: Vec<_> = tree.stdout.lines().map(|line| &line[column..]).collect();
    assert_eq!(
        calls[1..],
        [
            "near(n=1)  (no exit seen)",
            "after(n=1) = 1",
            "far(n=1)  (no exit seen)",
            "after(n=0) = 0"
        ]
    );
    let until_a_cpp_name = image.run_with(&["--until", "after"]);
    assert_eq!(until_a_cpp_name.calls(), ["> near(1)", "> after(1)"]);
}

#[test]
fn coroutines_never_get_each_other_s_results() {
    let program = Program::new(Target::Linux).cflags(&["-ffunction-sections"]);
    let image = program
        .source("reading/coroutines.c")
        .trace(&["--trace", "job,yield"]);
    let run = image.run();
    assert_eq!(
        run.calls()
            .iter()
            .filter(|call| call.starts_with("< job"))
            .count(),
        4
    );
    let pairs = run
        .read("query")
        .arg(":job:return { print retval - id }")
        .succeeds();
    assert!(
        pairs.stdout.lines().all(|line| line == "100"),
        "{}",
        pairs.stdout
    );
    assert!(
        !pairs.stdout.is_empty(),
        "a call that nothing interleaves has its result"
    );
}

#[test]
fn addresses_of_functions_and_variables_have_names() {
    let clang = Program::new(Target::Linux).compiler("clang");
    for program in Target::ALL.map(Program::new).into_iter().chain([clang]) {
        // clang would inline the functions, and fold their arguments.
        let program = program.cflags(&["-O0", "-ffunction-sections"]);
        let program = program.source("reading/addresses.c");
        let run = program.trace(&["--trace", "pass,start"]).run();
        let tree = run.read("report").args(["--format", "tree"]).succeeds();
        let names = tree.stdout.lines().skip(1).map(|line| {
            let named = line.split(" <").skip(1).map(|rest| rest.split('>').next());
            named.flatten().collect::<Vec<_>>().join(" ")
        });
        let expected = [
            "board board",
            "board.ports[1] board.ports[1]",
            "board.ports[2].fifo[1][3] board.ports[2].fifo[1][3]",
            "board.ports[0].status+0x2 board.ports[0].status+0x2",
            "",
            "",
            "blink line[5]",
        ];
        assert_eq!(names.collect::<Vec<_>>(), expected, "{}", tree.stdout);

        let start = &run.events()[12];
        let pointer = start["args"][0]["run"].as_str().unwrap();
        assert_eq!(start["names"][pointer], "blink");
    }
}

#[test]
fn the_target_and_the_host_both_show_tail_calls_and_unknown_signatures() {
    let code = r#"#include <stdio.h>
        #include <tld.h>
        int bare(int), hidden(int);
        __attribute__((noipa)) static int leaf(int a) { return 2 * a; }
        int (*volatile next)(int) = leaf;
        __attribute__((noipa)) static int hop(int a) { return next(a + 1); }
        static void print(void *context, const char *text, size_t length) { fwrite(text, 1, length, stdout); }
        int main(void) {
            hop(3);
            next = hidden;
            hop(4);
            bare(5);
            tld_stop();
            return tld_rtrace(2, (char *[]){"rtrace", "trace"}, print, NULL);
        }"#;
    let other = "int bare(int a) { return 3 * a + 1; } int hidden(int a) { return a; }";
    let include = format!("-I{}", repository("trace-buffer/include").display());
    let program = Program::new(Target::Mps2).cflags(&[&include]);
    let program = program
        .code("main.c", code)
        .cflags(&["-g0"])
        .code("other.c", other);
    let run = program
        .trace(&["--via", "patch", "--trace", "leaf,hop,bare"])
        .run();
    let records = |text: &str| {
        let records = text.lines().filter_map(|line| line.split_once("] "));
        records
            .map(|(_, record)| record)
            .collect::<Vec<_>>()
            .join("; ")
    };
    assert_eq!(
        records(&run.console),
        "> hop((int) 00000003); < hop  (tail call); > leaf((int) 00000004); < leaf => (int) 00000008; \
         > hop((int) 00000004); < hop  (tail call); > bare(?); < bare => ?"
    );
    assert_eq!(
        records(&run.read("report").succeeds().stdout),
        "> hop((int) 00000003); > leaf((int) 00000004); < leaf => (int) 00000008; < hop => (int) 00000008; \
         > hop((int) 00000004); < hop => (int) ?  (tail call); > bare(?); < bare => ?"
    );
}
