//! Embassy's tasks. Its executor has a copy of one generic function to poll each, which gets the task's name.

use super::candidates::Candidate;
use crate::mangling::Mangled;
use crate::program::Program;
use crate::schema::POLL_SUFFIX;

const STORAGE: &str = "embassy_executor::raw::TaskStorage<";

pub fn name_polls(candidates: &mut [Candidate], program: &Program) {
    let mut in_dwarf = None;
    for Candidate { function, .. } in candidates {
        let generic = function.name.strip_prefix(STORAGE);
        let Some(mut future) = generic.and_then(|rest| rest.strip_suffix(">::poll")) else {
            continue;
        };
        // Rust's older mangling leaves the type out.
        if !future.contains("::") {
            let names = in_dwarf.get_or_insert_with(|| program.names_in_source("poll<"));
            let name = names.get(Mangled::new(&function.symbol).original);
            future = name.map_or("", |name| &name["poll<".len()..]);
        }
        function.name = task_path(future).unwrap_or("embassy_executor".into()) + POLL_SUFFIX;
    }
}

/// The path that the user wrote, from the type of the future that `#[task]` or `#[main]` makes of it.
fn task_path(future: &str) -> Option<String> {
    let mut path = Vec::new();
    for part in future.split("::").take_while(|it| !it.starts_with('{')) {
        match (part.strip_prefix("__")).and_then(|part| part.strip_suffix("_task")) {
            Some(name) => {
                path.push(name.strip_prefix("__embassy_").unwrap_or(name));
                break;
            }
            None => path.push(part),
        }
    }
    (path.len() > 1).then(|| path.join("::"))
}

#[test]
fn a_task_has_the_path_of_its_async_function() {
    for (future, path) in [
        ("app::net::__run_task::{async_fn_env#0}>", "app::net::run"),
        ("app::__a_task_task::__inner::{closure#0}", "app::a_task"),
        ("app::____embassy_main_task::{closure#0}", "app::main"),
        ("app::by_hand::{async_fn_env#0}>", "app::by_hand"),
    ] {
        assert_eq!(task_path(future).unwrap(), path);
    }
}
