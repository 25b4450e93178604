//! A kernel in the image, found by its description.

mod declarations;
mod places;

use std::rc::Rc;

use self::declarations::Declarations;
use crate::config::{KernelDescription, Tracer, is_c_name};
use crate::error::Warning;
use crate::program::Program;
use crate::schema::{self, Schema, Type};
use crate::target::board::{Board, Unprivileged};

#[derive(Debug)]
pub struct Kernel {
    pub description: Rc<KernelDescription>,
    pub declarations: Declarations,
    ids: Ids,
}

/// Where a record's task comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ids {
    Description,
    /// Its own `context.task` comes first.
    Board,
    /// The system's port, if anything.
    Port,
}

impl Tracer {
    /// The first description that fits the program.
    pub fn kernel_of(&self, program: &Program) -> Option<&Rc<KernelDescription>> {
        let symbols = places::defined_names(program);
        let mut all = self.kernels.iter();
        all.find(|each| each.unmet(|name| symbols.contains(name)).is_none())
            .filter(|_| self.custom_generator().is_none())
    }
}

impl Kernel {
    /// Gives `board` the kernel's task, unless it has one. There is none if the system has its own port.
    pub(super) fn find(
        tracer: &Tracer,
        program: &Program,
        board: Option<&mut Board>,
    ) -> Option<Self> {
        let description = tracer.kernel_of(program)?.clone();
        let mut kernel = Self {
            declarations: Declarations::new(&description, program),
            description,
            ids: Ids::Port,
        };
        let task = &kernel.description.task.value;
        let is_global = is_c_name(task) && program.defines(task);
        let is_known = kernel.is_whole() || kernel.declarations.place_of(task).is_some();
        let mut context = board.map(|board| &mut board.context);
        if let Some(context) = &mut context
            && !kernel.description.may_drop_privilege
        {
            context.unprivileged.get_or_insert(Unprivileged::Never);
        }
        if context.as_ref().is_some_and(|it| it.task.is_some()) {
            kernel.ids = Ids::Board;
        } else if let Some(context) = context.filter(|_| is_global || is_known) {
            let (task, declaration) = match is_global {
                true => (task.clone(), format!("extern void *volatile {task};")),
                false => (
                    "tld_current_task()".into(),
                    "static void *tld_current_task(void);".into(),
                ),
            };
            context.task = Some(task);
            *context.declarations.get_or_insert_default() += &format!("\n{declaration}");
            kernel.ids = Ids::Description;
        }
        Some(kernel)
    }

    pub fn tells_task(&self) -> bool {
        self.ids == Ids::Description
    }

    pub fn has_boards_ids(&self) -> bool {
        self.ids == Ids::Board
    }

    /// Whether a value of this type stands for an object that the target is to name.
    pub fn is_handle(&self, ty: &Type) -> bool {
        self.is_whole() && self.description.handles.contains(&ty.name)
    }

    /// Whether any record has a handle.
    pub fn is_mentioned_by(&self, schema: &Schema) -> bool {
        let probes = schema.probes.iter();
        let mut fields = probes.flat_map(|probe| probe.args.iter().chain(&probe.ret));
        fields.any(|field| self.is_handle(&schema.types[field.ty]))
    }

    /// What readers need to know of it.
    pub fn summary(&self) -> schema::Kernel {
        let description = &self.description;
        let handles = description.handles.iter().chain(&description.task_handles);
        schema::Kernel {
            name: description.name.value.clone(),
            higher_is_urgent: description.higher_is_urgent,
            handles: handles.cloned().chain([schema::TASK_ID.into()]).collect(),
        }
    }

    /// Whether the program has all that the description's C needs.
    pub fn is_whole(&self) -> bool {
        self.declarations.missing.is_empty()
    }

    /// What the user is told if it has not.
    pub fn shortfall(&self) -> Option<Warning> {
        let [(first, sought), others @ ..] = &self.declarations.missing[..] else {
            return None;
        };
        let name = &self.description.name.value;
        let more = match others.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        Some(
            Warning::new(format!(
                "this program has {name}, but its debug information lacks {first}{more}"
            ))
            .at(&sought.place)
            .note("so tasks have no names or priorities, and switches cannot be recorded")
            .help(format!("compile {name}'s own source files with -g")),
        )
    }
}
