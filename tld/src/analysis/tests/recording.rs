//! A list of records, to be made into a trace with any part missing.

use std::ops::Range;

use trace_buffer::format::record;

use crate::decode::builder::{Builder, INT, POINTER, UNSIGNED};
use crate::decode::{Context, Trace};
use crate::schema::call_sites::{Place, Site};
use crate::schema::{Alias, AliasArg, Kernel, Locking};

pub const SWITCH: usize = 0;
pub const BLOCK: usize = 1;
pub const WAKE: usize = 2;
pub const EXIT: usize = 3;
pub const TICK: usize = 4;
pub const ACQUIRE: usize = 5;
pub const RELEASE: usize = 6;
pub const WAIT: usize = 7;
pub const ALLOC: usize = 8;
pub const REALLOC: usize = 9;
pub const FREE: usize = 10;
pub const FOREVER: i64 = -1;

pub struct Made {
    pub time_ns: u64,
    pub context: Context,
    pub probe: usize,
    pub is_exit: bool,
    /// An allocator's entry ends in its call site, from 0 to 7.
    pub values: Vec<i64>,
}

#[derive(Debug)]
pub enum Gap {
    Lost(Range<usize>),
    Pause(Range<usize>),
    /// The program starts again here.
    Reset(usize),
}

#[derive(Default)]
pub struct Recording {
    pub records: Vec<Made>,
    /// What the kernel says of each lock, from `format::name`.
    pub kinds: Vec<(u32, u32)>,
    pub now_ns: u64,
    pub context: Context,
}

impl Recording {
    pub fn entry(&mut self, probe: usize, values: &[i64]) -> &mut Self {
        self.add(probe, false, values)
    }

    pub fn exit(&mut self, probe: usize, values: &[i64]) -> &mut Self {
        self.add(probe, true, values)
    }

    fn add(&mut self, probe: usize, is_exit: bool, values: &[i64]) -> &mut Self {
        let (time_ns, context, values) = (self.now_ns, self.context, values.to_vec());
        self.records.push(Made {
            time_ns,
            context,
            probe,
            is_exit,
            values,
        });
        self
    }

    pub fn trace(&self, gap: Option<&Gap>) -> Trace {
        let (b, all) = (&mut builder(), &self.records[..]);
        for &(lock, kind) in &self.kinds {
            b.name(lock, kind, "");
        }
        match gap {
            None => write(b, all, 0),
            Some(Gap::Lost(range) | Gap::Pause(range)) => {
                write(b, &all[..range.start], 0);
                match gap {
                    Some(Gap::Lost(_)) => b.lost(range.len() as u32),
                    _ => b.marker(record::PAUSE),
                };
                write(b, &all[range.end..], 0);
            }
            Some(&Gap::Reset(place)) => {
                write(b, &all[..place], 0);
                write(b.marker(record::RESET), all, all[place].time_ns);
            }
        }
        b.open()
    }
}

fn write(b: &mut Builder, records: &[Made], start_ns: u64) {
    for made in records {
        b.at(start_ns + made.time_ns).context = made.context;
        let code = if made.is_exit {
            record::exit
        } else {
            record::entry
        };
        let words: Vec<_> = made.values.iter().map(|&value| value as u32).collect();
        b.record(code(made.probe), &b.words(&words));
    }
}

fn builder() -> Builder {
    let mut b = Builder::new();
    b.schema.rings.block_words = 4096;
    b.schema.kernel = Some(Kernel {
        handles: Vec::new(),
        name: "model".into(),
        higher_is_urgent: true,
    });
    b.static_probe("sched", "switch", &[("from", UNSIGNED), ("to", UNSIGNED)]);
    for name in ["block", "wake", "exit"] {
        b.static_probe("sched", name, &[("id", UNSIGNED)]);
    }
    let (lock, address, size) = (("lock", POINTER), ("address", POINTER), ("size", UNSIGNED));
    for (provider, name, args, ret) in [
        ("sched", "interrupt", &[][..], None),
        (
            "lockstat",
            "acquire",
            &[lock, ("timeout", UNSIGNED)],
            Some(INT),
        ),
        ("lockstat", "release", &[lock], None),
        ("lockstat", "wait", &[lock], None),
        ("heap", "alloc", &[size], Some(POINTER)),
        ("heap", "realloc", &[address, size], Some(POINTER)),
        ("heap", "free", &[address], None),
    ] {
        let index = b.function(name, args, ret);
        let probe = &mut b.schema.probes[index];
        let argument = |(index, (name, _)): (usize, &(&str, _))| AliasArg {
            name: (*name).into(),
            index,
        };
        probe.provider = provider.into();
        probe.extras.has_caller = ret == Some(POINTER);
        probe.alias = Some(Alias {
            name: name.into(),
            args: args.iter().enumerate().map(argument).collect(),
            locking: Locking {
                success: Some(1),
                forever: vec![("timeout".into(), FOREVER)],
                mutex: false,
            },
        });
    }
    for site in 0..8 {
        b.schema.call_sites.places.push(Place(0, None, None, None));
        b.schema
            .call_sites
            .sites
            .push(Site(site, None, site, false));
    }
    b
}
