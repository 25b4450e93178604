//! Whether recording is on, and for which probes.
//!
//! All state is zero at first, and says how things differ from what the link chose. So the recorder
//! needs no initialised data and no constructor.

use core::sync::atomic::{AtomicU8, AtomicU32};

use crate::sync::{Relaxed, SeqCst};

/// The bits of a probe's settings.
pub mod setting {
    /// The probe makes records while recording is on.
    pub const ENABLED: u8 = 1;
    /// The probe starts recording.
    pub const TRIGGER: u8 = 2;
    /// The probe stops recording.
    pub const STOP_TRIGGER: u8 = 4;
    /// The probe's level is above this bit.
    pub const LEVEL_SHIFT: u32 = 4;
}

/// What the recorder is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Waiting for a trigger.
    Armed,
    /// Recording.
    Running,
    /// Not recording.
    Stopped,
}

impl Phase {
    /// Whether a probe with these settings has to do more than call the real function.
    pub const fn opens_gate(self, settings: u8) -> bool {
        match self {
            Self::Armed => settings & setting::TRIGGER != 0,
            Self::Running => settings & (setting::ENABLED | setting::STOP_TRIGGER) != 0,
            Self::Stopped => false,
        }
    }
}

/// The part of [`Control`] that does not grow with the number of probes.
#[derive(Default)]
pub struct State {
    stopped: AtomicU8,
    /// Whether being triggered differs from how the program started.
    trigger_changed: AtomicU8,
    pauses: AtomicU32,
    /// One more than the records left before a stop trigger takes effect. Zero if none has fired.
    countdown: AtomicU32,
}

impl State {
    /// The state at start-up.
    pub const fn new() -> Self {
        Self {
            stopped: AtomicU8::new(0),
            trigger_changed: AtomicU8::new(0),
            pauses: AtomicU32::new(0),
            countdown: AtomicU32::new(0),
        }
    }
}

/// The switches of one image. After a change, the caller sends every ring to its slow path.
#[derive(Clone, Copy)]
pub struct Control<'a> {
    /// The phase and its counters.
    pub state: &'a State,
    /// Whether the program starts out waiting for a trigger.
    pub starts_armed: bool,
    /// Each probe's [`setting`]s, as linked.
    pub linked: &'a [u8],
    /// The bits in which each probe's settings now differ.
    pub changes: &'a [AtomicU8],
    /// What shims test: 1 where a gate is not as it was at start-up.
    pub gates: &'a [AtomicU8],
}

impl Control<'_> {
    /// What the recorder is doing.
    pub fn phase(&self) -> Phase {
        match (self.state.stopped.load(Relaxed) != 0, self.is_triggered()) {
            (true, _) => Phase::Stopped,
            (false, true) => Phase::Running,
            (false, false) => Phase::Armed,
        }
    }

    /// Whether a trigger has fired, or none is needed.
    pub fn is_triggered(&self) -> bool {
        self.starts_armed == (self.state.trigger_changed.load(Relaxed) != 0)
    }

    /// How often recording has been switched off.
    pub fn pauses(&self) -> u32 {
        self.state.pauses.load(Relaxed)
    }

    /// A probe's current [`setting`]s.
    pub fn settings(&self, probe: usize) -> u8 {
        match (self.linked.get(probe), self.changes.get(probe)) {
            (Some(linked), Some(changes)) => linked ^ changes.load(Relaxed),
            _ => 0,
        }
    }

    /// Sets or clears bits of a probe's settings. [`Control::update_gates`] makes that take effect.
    pub fn set(&self, probe: usize, bits: u8, on: bool) {
        let old = self.settings(probe);
        let new = if on { old | bits } else { old & !bits };
        if let Some(changes) = self.changes.get(probe) {
            changes.store(changes.load(Relaxed) ^ old ^ new, Relaxed);
        }
    }

    /// Records from now on, trigger or no trigger.
    pub fn start(&self) {
        self.set_triggered(true);
        self.resume();
    }

    /// Undoes [`Control::stop`].
    pub fn resume(&self) {
        if self.phase() == Phase::Stopped {
            self.state.countdown.store(0, Relaxed);
        }
        self.state.stopped.store(0, Relaxed);
        self.update_gates();
    }

    /// Stops recording.
    pub fn stop(&self) {
        if self.phase() == Phase::Running {
            self.state
                .pauses
                .store(self.pauses().wrapping_add(1), Relaxed);
        }
        self.state.stopped.store(1, Relaxed);
        self.update_gates();
    }

    /// Waits for a trigger again if any probe is one, and records at once otherwise.
    pub fn rearm(&self) {
        let mut probes = 0..self.linked.len();
        let has_trigger = probes.any(|probe| self.settings(probe) & setting::TRIGGER != 0);
        // What was linked to wait, yet with no probe for a trigger, waits for a script's `start()`.
        let mut linked = self.linked.iter();
        let has_script = self.starts_armed && linked.all(|bits| bits & setting::TRIGGER == 0);
        self.set_triggered(!has_trigger && !has_script);
        self.resume();
    }

    fn set_triggered(&self, triggered: bool) {
        self.state
            .trigger_changed
            .store(u8::from(triggered == self.starts_armed), Relaxed);
    }

    /// Acts on a call of a probe that was linked as a trigger. Returns whether to record the call.
    pub fn hit(&self, probe: usize, stop_after: u32) -> bool {
        let settings = self.settings(probe);
        let enabled = settings & setting::ENABLED != 0;
        if self.phase() == Phase::Armed && settings & setting::TRIGGER != 0 {
            self.start();
        }
        if self.phase() == Phase::Running
            && settings & setting::STOP_TRIGGER != 0
            && !self.is_counting_down()
        {
            match stop_after.saturating_add(enabled.into()) {
                0 => self.stop(),
                records => self
                    .state
                    .countdown
                    .store(records.saturating_add(1), Relaxed),
            }
        }
        enabled && self.phase() == Phase::Running
    }

    /// Whether every record has to come through [`Control::admit`].
    pub fn is_counting_down(&self) -> bool {
        self.state.countdown.load(Relaxed) != 0
    }

    /// Decides whether a record that has come to the slow path is made.
    pub fn admit(&self, is_exit: bool) -> bool {
        match self.phase() {
            Phase::Running => {}
            // While armed, only a trigger's gate is open.
            Phase::Armed if !is_exit => self.start(),
            Phase::Armed | Phase::Stopped => return false,
        }
        match self.state.countdown.load(Relaxed) {
            0 => {}
            1 | 2 => self.stop(),
            more => self.state.countdown.store(more - 1, Relaxed),
        }
        true
    }

    /// Brings the gates into line with the phase and the settings.
    #[inline(never)]
    pub fn update_gates(&self) {
        let first = if self.starts_armed {
            Phase::Armed
        } else {
            Phase::Running
        };
        loop {
            let phase = self.phase();
            for ((linked, changes), gate) in self.linked.iter().zip(self.changes).zip(self.gates) {
                let open = phase.opens_gate(linked ^ changes.load(Relaxed));
                gate.store(u8::from(open != first.opens_gate(*linked)), Relaxed);
            }
            // Another CPU may have changed the phase and finished first.
            core::sync::atomic::fence(SeqCst);
            if self.phase() == phase {
                return;
            }
        }
    }
}
