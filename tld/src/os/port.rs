//! A port: how a shim keeps other writers out, reads the clock and learns the context.

use serde::Serialize;

use super::counter::Counter;
use super::{bare, linux, rtems};
use crate::config::{Optimize, Options};
use crate::program::Program;
use crate::target::board::Unprivileged;
use crate::target::{System, Target};

/// What a port is chosen from.
pub struct Request<'a> {
    pub target: &'a Target,
    pub program: &'a Program,
    pub options: &'a Options,
    pub rings: u32,
    pub probes: usize,
    pub has_patches: bool,
    pub tags_frames: bool,
}

/// What the templates know as `port`.
#[derive(Clone, Debug, Serialize)]
pub struct Port {
    pub system: System,
    /// Whether shims write short records by themselves.
    pub inlines: bool,
    pub many_cpus: bool,
    #[serde(skip)]
    pub counter: Counter,
    #[serde(flatten)]
    pub details: Details,
}

/// What only one system's templates are told.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Details {
    Linux(linux::Details),
    Bare(bare::Details),
    Rtems(rtems::Details),
    None,
}

/// How rings that lie in the image are written: what `generators/board/` is told.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Writing {
    pub exclusion: Exclusion,
    pub fast_path: FastPath,
    /// `None` if all code can mask interrupts.
    pub unprivileged: Option<Unprivileged>,
    /// Whether the port calls functions of the program, which may be traced.
    pub calls_out: bool,
    /// Whether anything can switch recording off or on. If not, the code for that is left out.
    pub switches: bool,
}

/// What keeps other writers out of a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Exclusion {
    /// Masking interrupts is enough.
    Mask,
    /// It is not, so every record also marks its ring as busy.
    Flag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FastPath {
    /// C that finds its ring, and may find it left over from before a reset.
    AnyRing,
    /// C in each shim, for a single ring that starts out zeroed.
    OneRing,
    /// The same in the CPU's assembly.
    ByHand,
    /// Patches share that assembly, while shims are kept small.
    OnlyInPatches,
}

impl FastPath {
    pub fn tunes_patches(self) -> bool {
        matches!(self, Self::ByHand | Self::OnlyInPatches)
    }
}

impl Port {
    /// `None` unless the rings lie in the image.
    pub fn writing(&self) -> Option<Writing> {
        match &self.details {
            Details::Bare(details) => Some(details.writing),
            Details::Rtems(details) => Some(details.writing),
            Details::Linux(_) | Details::None => None,
        }
    }

    /// Whether a shim may run where it must not touch RAM, not even its gate.
    pub fn may_be_shut_out(&self) -> bool {
        self.writing().and_then(|writing| writing.unprivileged) == Some(Unprivileged::Skip)
    }
}

impl Request<'_> {
    pub(super) fn wants_speed(&self, by_default: bool) -> bool {
        let goal = self.options.optimize;
        goal.map_or(by_default, |goal| goal == Optimize::Speed)
    }

    /// The port for rings in the image. `writing.fast_path` is the best that the system can offer.
    pub(super) fn port_on_board(
        &self,
        mut writing: Writing,
        many_cpus: bool,
        counter: Counter,
        details: impl FnOnce(Writing) -> Details,
    ) -> Port {
        // A port that calls functions for each record gains little from being repeated in each shim.
        let always_calls = writing.exclusion != Exclusion::Mask && writing.calls_out;
        let inlines = self.wants_speed(true) && !always_calls;
        writing.fast_path = match writing.fast_path {
            _ if many_cpus || self.options.noinit.is_some() => FastPath::AnyRing,
            best if inlines => best,
            FastPath::ByHand if self.has_patches => FastPath::OnlyInPatches,
            _ => FastPath::AnyRing,
        };
        Port {
            system: self.target.system,
            inlines,
            many_cpus,
            counter,
            details: details(writing),
        }
    }
}
