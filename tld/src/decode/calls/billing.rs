//! Whose time it is: a call gets none while an interrupt or another task has its CPU.

use std::collections::BTreeMap;

use super::{Calls, Stack};
use crate::decode::{Event, Lane, Record, Task};
use crate::schema::{POLL_SUFFIX, Probe, ProbeKind};

/// What has each CPU.
#[derive(Default)]
pub(super) struct Cpus {
    /// For each that is in a traced interrupt, the lane that waits for it.
    interrupted: BTreeMap<u16, Lane>,
    running: BTreeMap<u16, Lane>,
    /// The task and CPU of the latest record that showed one running.
    latest: Option<(Task, u16)>,
    has_seen_switch: bool,
    first_task: Option<Task>,
    has_several_tasks: bool,
}

impl<M> Stack<'_, M> {
    /// Gives the innermost call the time since the last change, if it was running.
    #[inline]
    fn bill(&mut self, time_ns: u64) {
        if let Some(call) = self.calls.last_mut()
            && !(self.is_interrupted || self.is_switched_out)
        {
            let elapsed = time_ns.saturating_sub(self.billed_to_ns);
            call.self_ns = call.self_ns.saturating_add(elapsed);
        }
        self.billed_to_ns = time_ns;
    }
}

impl<'t, M> Calls<'t, M> {
    /// Whether tasks have shared a CPU with no record of their switches.
    pub fn lacks_switches(&self) -> bool {
        let schema = &self.trace.schema;
        // A kernel's idle task makes no records.
        let has_unseen_tasks = schema.kernel.is_some() && !schema.probes.iter().any(is_switch);
        let has_polls = || {
            schema
                .probes
                .iter()
                .any(|it| it.name.ends_with(POLL_SUFFIX))
        };
        (self.cpus.has_several_tasks && !has_polls() || has_unseen_tasks)
            && !self.cpus.has_seen_switch
    }

    /// Bills the time up to a record, once its lane is the current one.
    #[inline]
    pub(super) fn bill_before(&mut self, event: &Event<'_>, record: &Record<'_>) {
        let context = &event.context;
        // An interrupt may name the next task before the switch to it is recorded.
        if self.cpus.latest != Some((context.task(), context.cpu))
            && !is_switch(record.probe)
            && !(context.irq && (self.cpus.has_seen_switch || context.task == 0))
        {
            self.find_running(event);
        }
        let stack = &mut self.stack;
        stack.bill(event.time_ns);
        (stack.cpu, stack.is_interrupted, stack.is_switched_out) = (context.cpu, false, false);
    }

    /// Notes what runs after a record, once it has been paired.
    #[inline]
    pub(super) fn bill_after(&mut self, event: &Event<'_>, record: &Record<'_>) {
        let context = &event.context;
        if context.irq {
            let is_in_handler = !self.stack.calls.is_empty();
            let waiting = is_in_handler.then(|| Lane::running(context.task(), context.cpu));
            self.interrupt(context.cpu, waiting, event.time_ns);
        }
        if is_switch(record.probe) {
            self.switch(event, record);
        }
    }

    /// Takes a record as evidence of who has its CPU. If another had it before, nothing says when
    /// it changed hands, so the time between their records is nobody's.
    fn find_running(&mut self, event: &Event<'_>) {
        let (task, cpu, cpus) = (event.context.task(), event.context.cpu, &mut self.cpus);
        cpus.latest = Some((task, cpu));
        cpus.has_several_tasks |= task.id != 0 && *cpus.first_task.get_or_insert(task) != task;
        // A thread of Linux's may have moved to another CPU with no record of that.
        if self.trace.is_of_process() {
            return;
        }
        let lane = Lane::running(task, cpu);
        let Some(before) = cpus
            .running
            .insert(cpu, lane)
            .filter(|&other| other != lane)
        else {
            return;
        };
        if let Some(stack) = self.stack_of(before).filter(|stack| stack.cpu == cpu) {
            stack.is_switched_out = true;
        }
        if let Some(stack) = self.stack_of(lane) {
            (stack.billed_to_ns, stack.cpu, stack.is_switched_out) = (event.time_ns, cpu, false);
        }
    }

    /// Notes which lane now waits for the interrupts of `cpu`, if any does.
    fn interrupt(&mut self, cpu: u16, waiting: Option<Lane>, time_ns: u64) {
        let resumed = match waiting {
            Some(lane) => self.cpus.interrupted.insert(cpu, lane),
            None => self.cpus.interrupted.remove(&cpu),
        };
        for (lane, is_interrupted) in [(resumed, false), (waiting, true)] {
            if let Some(stack) = lane.and_then(|lane| self.stack_of(lane)) {
                stack.bill(time_ns);
                stack.is_interrupted = is_interrupted;
            }
        }
    }

    fn switch(&mut self, event: &Event<'_>, record: &Record<'_>) {
        let (cpu, time_ns) = (event.context.cpu, event.time_ns);
        self.cpus.has_seen_switch = true;
        self.cpus.latest = Some((event.context.task(), cpu));
        for argument in record.arguments() {
            let task = self.trace.task_at(argument.value.bits() as u32, time_ns);
            let lane = Lane::running(task, cpu);
            let is_switched_out = match argument.field.name.as_str() {
                "from" => true,
                "to" => false,
                _ => continue,
            };
            if !is_switched_out {
                self.cpus.running.insert(cpu, lane);
                if event.context.irq && !self.stack.calls.is_empty() {
                    self.interrupt(cpu, Some(lane), time_ns);
                }
            }
            // The task that leaves may be on another CPU already.
            let stack = self.stack_of(lane);
            if let Some(stack) = stack.filter(|stack| !is_switched_out || stack.cpu == cpu) {
                stack.bill(time_ns);
                (stack.cpu, stack.is_switched_out) = (cpu, is_switched_out);
            }
        }
    }

    fn stack_of(&mut self, lane: Lane) -> Option<&mut Stack<'t, M>> {
        match lane == self.lane {
            true => Some(&mut self.stack),
            false => self.others.get_mut(lane),
        }
    }
}

#[inline]
fn is_switch(probe: &Probe) -> bool {
    probe.kind == ProbeKind::Static && probe.provider == "sched" && probe.name == "switch"
}
