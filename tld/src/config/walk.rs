//! Follows a key such as `traces` from section to section.

use std::collections::HashSet;
use std::rc::Rc;

use super::library::{Library, MAX_DEPTH};
use super::section::Section;
use super::value::Text;
use crate::error::{Error, Result};

impl Library {
    /// `start`, and every section that `key` leads to from it, each once and in the order written.
    pub fn follow(&mut self, start: &Rc<Section>, key: &str) -> Result<Vec<Rc<Section>>> {
        let mut walk = Walk::default();
        self.visit(start, key, &mut walk)?;
        Ok(walk.found)
    }

    fn visit(&mut self, section: &Rc<Section>, key: &str, walk: &mut Walk) -> Result<()> {
        if !walk.seen.insert(Rc::as_ptr(section)) {
            return Ok(());
        }
        // Options come before includes, as they may say where those are.
        if !(key == "options" && walk.open.is_empty()) {
            self.enter(section)?;
        }
        walk.found.push(section.clone());
        walk.open.push(section.clone());
        for (name, next) in self.named_by(section, key)? {
            walk.check(&name, &next, key)?;
            self.visit(&next, key, walk)?;
        }
        walk.open.pop();
        Ok(())
    }
}

#[derive(Default)]
struct Walk {
    found: Vec<Rc<Section>>,
    seen: HashSet<*const Section>,
    /// The way from the start to the section being read.
    open: Vec<Rc<Section>>,
}

impl Walk {
    fn check(&self, name: &Text, next: &Rc<Section>, key: &str) -> Result<()> {
        // A section may name itself. That is no cycle, since its own keys are read anyway.
        let above = &self.open[..self.open.len() - 1];
        let message = match above.iter().position(|open| Rc::ptr_eq(open, next)) {
            Some(start) => {
                let cycle = self.open[start..].iter().chain([next]);
                let names: Vec<_> = cycle.map(|section| section.name.value.as_str()).collect();
                format!("`{key}` forms a cycle: {}", names.join(" -> "))
            }
            None if self.open.len() > MAX_DEPTH => {
                format!("sections nest deeper than the limit of {MAX_DEPTH}")
            }
            None => return Ok(()),
        };
        Err(Error::new(message)
            .at(&name.place)
            .help("remove this reference"))
    }
}
