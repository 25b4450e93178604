//! What the readers call a probe, so that no two functions pass for one.

use std::collections::{BTreeSet, HashMap};

use super::{Probe, ProbeKind, Schema};
use crate::select::Point;

/// The most other names of one address that a title spells out.
const LISTED_NAMES: usize = 3;

impl Probe {
    /// Its name, then those of the functions that share its address: `open|close|+2`.
    fn all_names(&self) -> String {
        let also = &self.definition.also;
        let listed = also.iter().take(LISTED_NAMES);
        let names = listed.fold(self.name.clone(), |names, name| names + "|" + name);
        match also.len().saturating_sub(LISTED_NAMES) {
            0 => names,
            more => format!("{names}|+{more}"),
        }
    }

    /// [`Self::all_names`], and one of [`Schema::distinguishing_files`].
    pub fn name_in(&self, file: Option<&str>) -> String {
        match file {
            Some(file) => format!("{}@{file}", self.all_names()),
            None => self.all_names(),
        }
    }

    /// Its clone's mark, as it follows a name.
    fn clone_mark(&self) -> String {
        let clone = self.definition.clone.as_ref();
        clone.map_or_else(String::new, |clone| format!("[{clone}]"))
    }
}

impl Schema {
    /// By probe, its file if a function in another file has its name. The folder is left out
    /// where that still tells them apart.
    pub fn distinguishing_files(&self) -> Vec<Option<&str>> {
        let mut namesakes: HashMap<&str, BTreeSet<Option<&str>>> = HashMap::new();
        let is_function = |probe: &&Probe| probe.kind != ProbeKind::Static;
        for probe in self.probes.iter().filter(is_function) {
            let files = namesakes.entry(&probe.name).or_default();
            files.insert(probe.definition.file.as_deref());
        }
        let needs_folders = |files: &BTreeSet<Option<&str>>| {
            let short: BTreeSet<_> = files.iter().map(|file| file.map(file_name)).collect();
            short.len() < files.len()
        };
        let clashes = namesakes.iter().filter(|(_, files)| files.len() > 1);
        let clashes: HashMap<_, _> = clashes
            .map(|(&name, files)| (name, needs_folders(files)))
            .collect();
        let files = self.probes.iter().map(|probe| {
            let file = probe.definition.file.as_deref()?;
            let needs_folder = *clashes.get(probe.name.as_str())?;
            Some(if needs_folder { file } else { file_name(file) })
        });
        files.collect()
    }

    /// By probe: `name`, `name@file.c`, `name[constprop.0]`, `name|other`, or a static probe's
    /// `provider:name`. They are not yet escaped.
    pub fn titles(&self) -> Vec<String> {
        let title = |(probe, file): (&Probe, Option<&str>)| match probe.kind {
            ProbeKind::Static => probe.full_name(Point::Static),
            _ => probe.name_in(file) + &probe.clone_mark(),
        };
        let probes = self.probes.iter().zip(self.distinguishing_files());
        probes.map(title).collect()
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
