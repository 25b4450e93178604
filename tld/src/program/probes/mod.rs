//! The static probes of a program, as `tld/probe.h` and `trace_buffer::probe!` describe them.

mod names;
mod recorder;
mod usdt;

use std::collections::{BTreeMap, HashMap, HashSet};

use object::{Object, ObjectSection};
use trace_buffer::probe::kind;

pub use self::usdt::Usdt;
use super::elf::named;
use super::{ObjectFile, Program};
use crate::arch::Cpu;
use crate::error::{Error, Result};
use crate::schema::{Type, TypeKind};
use crate::select::Level;

/// Entries of five strings: a tag, the provider, the name, the place and the contents.
const SECTION: &str = ".tld.probes";
/// A site in C also defines this, followed by `PROVIDER.NAME`.
const MARK: &str = "__tld_site.";

/// One use of a probe macro.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeSite {
    /// The weak symbol that the site calls.
    pub symbol: String,
    /// `None` if only the site's mark has reached the image, which tells nothing but the name.
    pub place: Option<String>,
    pub level: Level,
    pub types: Vec<Type>,
    /// A name for each argument that has one.
    pub names: Vec<Option<String>>,
}

/// A probe with at least one site. Its sites may disagree.
#[derive(Clone, Debug)]
pub struct StaticProbe {
    pub provider: String,
    pub name: String,
    pub sites: Vec<ProbeSite>,
    /// The symbol of the USDT semaphore that the program may test before it.
    pub semaphore: Option<String>,
}

impl ProbeSite {
    pub fn place(&self) -> &str {
        self.place.as_deref().unwrap_or("the image")
    }
}

impl StaticProbe {
    /// Each argument's name, from the first site that has one. No two are the same.
    pub fn argument_names(&self) -> Vec<String> {
        let mut chosen: Vec<String> = Vec::new();
        for index in 0..self.sites[0].types.len() {
            let mut names = self
                .sites
                .iter()
                .filter_map(|site| site.names.get(index)?.clone());
            let name = names.find(|name| !chosen.contains(name));
            let mut name = name.unwrap_or_else(|| format!("arg{index}"));
            while chosen.contains(&name) {
                name.push('_');
            }
            chosen.push(name);
        }
        chosen
    }

    /// A site as if it were a function: `name(uint32_t id)`.
    pub fn declaration(&self, site: &ProbeSite) -> String {
        let names = self.argument_names();
        let argument = |(index, ty): (usize, &Type)| {
            let name = names.get(index).or(site.names[index].as_ref());
            name.map_or_else(|| ty.name.clone(), |name| format!("{} {name}", ty.name))
        };
        let arguments: Vec<_> = site.types.iter().enumerate().map(argument).collect();
        format!("{}({})", self.name, arguments.join(", "))
    }
}

impl Program {
    /// The probes in the order of their names.
    pub fn static_probes(&self) -> Result<Vec<StaticProbe>> {
        let mut found: BTreeMap<_, Vec<ProbeSite>> = BTreeMap::new();
        let mut guarded = HashSet::new();
        for file in self.elf_files() {
            let elf = file.parse()?;
            for section in elf
                .sections()
                .filter(|section| section.name() == Ok(SECTION))
            {
                let bytes = section
                    .uncompressed_data()
                    .map_err(|why| file.damaged(why))?;
                let text = String::from_utf8_lossy(&bytes);
                let read = sites(&text, &self.cpu, &mut guarded).ok_or_else(|| {
                    Error::new(format!("cannot read the static probes of `{file}`"))
                        .help("compile it again with what `tld headers` writes")
                })?;
                for (name, site) in read {
                    let known = found.entry(name).or_default();
                    if !known.contains(&site) {
                        known.push(site);
                    }
                }
            }
        }
        if let Some(image) = self.image.as_ref().filter(|_| self.has_lto) {
            for (provider, name) in marks(&image.parse()?) {
                let site = ProbeSite {
                    symbol: String::new(),
                    place: None,
                    level: Level::DEFAULT,
                    types: Vec::new(),
                    names: Vec::new(),
                };
                found.entry(name_of(provider, name)).or_insert(vec![site]);
            }
        }
        let probe = |((provider, name), sites): (Name, _)| StaticProbe {
            semaphore: guarded.take(&format!("{provider}_{name}_semaphore")),
            provider,
            name,
            sites,
        };
        Ok(found.into_iter().map(probe).collect())
    }

    /// Only the image has what LTO compiled, and only the objects what a linker script discards.
    fn elf_files(&self) -> impl Iterator<Item = &ObjectFile> {
        self.image
            .iter()
            .chain(&self.objects)
            .filter(|file| file.is_elf())
    }
}

impl ObjectFile {
    pub fn has_static_probes(&self) -> Result<bool> {
        Ok(self.parse()?.section_by_name(SECTION).is_some())
    }
}

/// A provider, and a probe's name in it.
type Name = (String, String);

fn name_of(provider: &str, name: &str) -> Name {
    // A formatter turns `http-client` into `http - client`.
    let plain = |word: &str| word.replace(' ', "").replace("r#", "");
    (plain(provider), plain(name))
}

fn marks<'data>(image: &object::File<'data>) -> impl Iterator<Item = (&'data str, &'data str)> {
    named(image.symbols()).filter_map(|(symbol, _)| symbol.strip_prefix(MARK)?.split_once('.'))
}

/// The sites in one section. The symbols of their semaphores go into `semaphores`.
fn sites(
    section: &str,
    cpu: &Cpu,
    semaphores: &mut HashSet<String>,
) -> Option<Vec<(Name, ProbeSite)>> {
    let strings: Vec<_> = section.split_terminator('\0').collect();
    let (entries, []) = strings.as_chunks() else {
        return None;
    };
    // A compiler may move or merge a site's two entries, so they are paired by their line.
    let mut written = HashMap::new();
    let mut sites = Vec::new();
    for &[tag, provider, name, place, contents] in entries {
        let key = (provider, name, place.rsplit(':').next());
        if tag == "names" {
            written.insert(key, (place, contents));
            continue;
        } else if tag == "semaphore" {
            semaphores.insert(contents.into());
            continue;
        }
        let mut numbers = contents.split(' ').map(|number| number.parse::<u32>().ok());
        let level = Level::new(numbers.next()??.try_into().ok()?).filter(|_| tag == "types")?;
        let types: Vec<_> = numbers
            .map(|code| argument_type(code?, cpu))
            .collect::<Option<_>>()?;
        let (place, text) = written.get(&key).copied().unwrap_or((place, ""));
        let site = ProbeSite {
            symbol: format!("__tld_probe.{provider}.{name}"),
            place: Some(place.into()),
            level,
            names: names::of_arguments(text, types.len()),
            types,
        };
        sites.push((name_of(provider, name), site));
    }
    Some(sites)
}

/// The type with this code, which is a `trace_buffer::probe::kind` plus a size.
pub fn argument_type(code: u32, cpu: &Cpu) -> Option<Type> {
    let size = code % 100;
    let (name, kind) = match (code - size, size) {
        (kind @ (kind::SIGNED | kind::UNSIGNED), 1 | 2 | 4 | 8 | 16) => {
            let signed = kind == kind::SIGNED;
            let name = format!("{}int{}_t", if signed { "" } else { "u" }, size * 8);
            return Some(Type {
                name,
                size,
                kind: TypeKind::Integer { signed },
            });
        }
        (kind::BOOL, 1) => ("bool", TypeKind::Bool),
        (kind::FLOAT, 4) => ("float", TypeKind::Float),
        (kind::FLOAT, 8) => ("double", TypeKind::Float),
        (kind::FLOAT, 12 | 16)
            if size == 12 || cpu.convention().long_double == Some(TypeKind::ExtendedFloat) =>
        {
            ("long double", TypeKind::ExtendedFloat)
        }
        (kind::FLOAT, 16) => ("long double", TypeKind::Float),
        (kind::POINTER, 2 | 4 | 8) => ("void*", TypeKind::Pointer { text: false }),
        (kind::TEXT, 2 | 4 | 8) => ("const char*", TypeKind::Pointer { text: true }),
        _ => return None,
    };
    Some(Type {
        name: name.into(),
        size,
        kind,
    })
}
