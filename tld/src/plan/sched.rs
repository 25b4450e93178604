//! The static probes of `sched`, which a kernel's description serves.

use std::collections::BTreeSet;

use trace_buffer::probe::kind;

use super::hooks::Hooks;
use super::policy;
use super::probes::{Statics, matches, static_probe};
use crate::abi::TypeTable;
use crate::config::{KernelDescription, Selector, Tracer};
use crate::error::Result;
use crate::os::Kernel;
use crate::program::{ProbeSite, Program, StaticProbe, argument_type};
use crate::schema::TASK_ID;
use crate::select::Level;

/// The name, level and arguments of each. All arguments are task ids.
const PROBES: [(&str, &str, &[&str]); 6] = [
    ("create", "PROCESS", &["id"]),
    ("start", "PROCESS", &["id"]),
    ("exit", "PROCESS", &["id"]),
    ("switch", "UNIT", &["from", "to"]),
    ("block", "UNIT", &["id"]),
    ("wake", "UNIT", &["id"]),
];

/// The probes that a link can add to a program with this kernel.
pub fn sched_probes(description: &KernelDescription, program: &Program) -> Vec<StaticProbe> {
    let declare = |&(name, level, arguments): &(&str, &str, &[&str])| {
        let mut id = argument_type(kind::UNSIGNED + 4, &program.cpu)?;
        id.name = TASK_ID.into();
        let site = ProbeSite {
            symbol: String::new(),
            place: Some(description.name.value.clone()),
            level: Level::parse(level.as_bytes())?,
            types: vec![id; arguments.len()],
            names: arguments.iter().map(|&name| Some(name.into())).collect(),
        };
        Some(StaticProbe {
            provider: "sched".into(),
            name: name.into(),
            sites: vec![site],
            semaphore: None,
        })
    };
    let is_served = |name: &str| {
        description.calls.contains(&name)
            || description.hooks.iter().any(|hook| hook.purpose == name)
            || name == "block" && description.expression("blocked").is_some()
    };
    let served = PROBES.iter().filter(|(name, ..)| is_served(name));
    served.filter_map(declare).collect()
}

impl Statics {
    /// A hook costs time at every switch, so like a shim it is there only if it is asked for.
    pub(super) fn add_sched(
        &mut self,
        tracer: &Tracer,
        program: &Program,
        kernel: &Kernel,
        types: &mut TypeTable,
    ) -> Result<()> {
        let (options, description) = (&tracer.options, &*kernel.description);
        // A bare `exit` or `start` means the function.
        let is_broad = |rule: &&Selector| {
            let pattern = &rule.pattern.value;
            pattern.exact_name().is_none() || !pattern.parts().provider().is_empty()
        };
        let lists = [
            &options.traces,
            &options.enables,
            &options.triggers,
            &options.stop_triggers,
        ];
        let mut asked = Vec::new();
        for declared in sched_probes(description, program) {
            let probe = static_probe(&declared, &mut TypeTable::default());
            let mut rules = lists.into_iter().flatten().filter(is_broad);
            if rules.any(|rule| matches(rule, &probe)) {
                let is_excluded = options.excludes.iter().any(|rule| matches(rule, &probe));
                asked.extend((!is_excluded).then_some(declared));
                self.known.push(probe);
            }
        }
        let names: BTreeSet<_> = asked.iter().map(|it| it.name.as_str()).collect();
        let follows_switches = names.contains("switch") || names.contains("block");
        let mut exits = description.hooks.iter().filter(|it| it.purpose == "exit");
        let reuses_tasks = exits.any(|hook| program.function(&hook.function.value).is_some());
        let is_needed = |purpose: &str| match purpose {
            _ if !kernel.is_whole() => false,
            _ if names.contains(purpose) => true,
            "switch" | "exit" => names.contains("block"),
            "create" => reuses_tasks,
            other => other == "rename",
        };
        let may_patch = policy::may_patch(tracer, program)?;
        self.hooks = Hooks::find(description, is_needed, program, may_patch)?;
        let against = || self.hooks.against_switches(description);
        match kernel
            .shortfall()
            .or_else(|| against().filter(|_| follows_switches))
        {
            Some(error) if !asked.is_empty() && tracer.names_provider("sched") => {
                return Err(error);
            }
            Some(warning) => {
                self.warnings.push(warning);
                let is_for_names = |purpose| matches!(purpose, "create" | "rename");
                (self.hooks.sites)
                    .retain(|site| is_for_names(description.hooks[site.hook].purpose));
                return Ok(());
            }
            None => {}
        }
        (self.warnings).extend(self.hooks.warnings(|purpose| names.contains(purpose)));
        for declared in &asked {
            self.add(static_probe(declared, types), vec![None], None);
        }
        Ok(())
    }
}
