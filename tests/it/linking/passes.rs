//! A build that links several times, to put a table of its own symbols into the image.

use std::process::Command;

use crate::support::{Program, Running, Target};

const PROJECT: &str = r#"
cmake_minimum_required(VERSION 3.21)
project(passes C)
add_link_options(-no-pie)
add_library(code OBJECT ../code.c)
target_compile_options(code PRIVATE -g -fno-pie)
set(table ../empty.c)
foreach(pass first second app)
  add_executable(${pass} ${table} $<TARGET_OBJECTS:code>)
  set(table ${pass}-table.c)
  add_custom_command(OUTPUT ${table} DEPENDS ${pass} COMMAND sh ${CMAKE_SOURCE_DIR}/../table.sh ${pass} > ${table})
endforeach()
if(LAST)
  set_property(TARGET app PROPERTY C_LINKER_LAUNCHER ${LAST})
endif()
"#;

const TABLE: &str = r#"echo 'const unsigned long table[40] = {'; nm -n "$1" | awk '/ step/ { print "0x" $1 "," }'; echo '};'"#;

#[test]
fn a_table_of_symbols_is_right_if_every_pass_is_traced_and_warned_of_if_not() {
    let steps: String = (0..40)
        .map(|n| format!("int step{n}(int x) {{ return x + {n}; }}\n"))
        .collect();
    let main = "extern const unsigned long table[]; int main(void) { return table[7] != (unsigned long)step7; }";
    let program = Program::new(Target::Linux)
        .file("code.c", &(steps + main))
        .file("empty.c", "const unsigned long table[40] = {1};")
        .file("table.sh", TABLE);
    let project = program.directory().join("project");
    std::fs::create_dir(&project).unwrap();
    std::fs::write(project.join("CMakeLists.txt"), PROJECT).unwrap();
    let launcher = format!("{};--trace;step*;--", env!("CARGO_BIN_EXE_tld"));
    for (variable, is_stale) in [("CMAKE_C_LINKER_LAUNCHER", false), ("LAST", true)] {
        let cmake = |arguments: &[&str]| {
            let mut cmake = Command::new("cmake");
            cmake.current_dir(&project).args(arguments).succeeds()
        };
        cmake(&["-B", variable, &format!("-D{variable}={launcher}")]);
        let said = cmake(&["--build", variable, "--target", "app"]).stderr;
        let warning = "holds the untraced addresses of";
        assert_eq!(said.contains(warning), is_stale, "{said}");
        let status = Command::new(project.join(variable).join("app")).outcome();
        assert_eq!(status.code, i32::from(is_stale), "{variable}");
    }
}
