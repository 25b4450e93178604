//! Follows `[tracer]` through the sections that it names, and fills a [`Tracer`].

use std::mem;
use std::path::PathBuf;
use std::rc::Rc;

use super::generator::Generator;
use super::kernel::KernelDescription;
use super::library::Library;
use super::provider::{Provider, unconventional};
use super::section::{Section, conflict};
use super::signature::{c_lines, mend_stray_quote, signatures};
use super::tracer::{FunctionSet, Generate, Options, Selector, Tracer};
use super::value::{Text, Value};
use super::{pitfalls, unused};
use crate::error::{Error, Placed, Result};
use crate::schema::DEFAULT_PROVIDER;
use crate::select::Pattern;

/// Each key that lists sections, and the option that is then taken from those.
const LISTS: [(&str, &str); 6] = [
    ("traces", "trace"),
    ("excludes", "exclude"),
    ("enables", "enable"),
    ("triggers", "trigger"),
    ("stop-triggers", "stop-trigger"),
    ("headers", "header"),
];

/// Reads the configuration file that `options` names, if any, and lays `options` over it.
pub fn load(options: Options) -> Result<Tracer> {
    let flags = options.clone();
    let mut loader = Loader::default();
    loader.library.search_path.clone_from(&options.search_path);
    loader.tracer.options = Options {
        cflags: Vec::new(),
        ..options
    };
    if let Some(path) = &flags.config {
        loader.read_file(&path.clone().into(), None)?;
    }
    loader.read_generator()?;
    loader.read_standard_providers()?;

    let Loader {
        library,
        mut tracer,
        kernels_providers,
        ..
    } = loader;
    tracer.warnings = unused::check(&library)?;
    tracer.files = library
        .files
        .into_iter()
        .filter_map(|file| file.path)
        .collect();
    let_flags_win(&mut tracer.options, flags);
    apply_gen_options(&mut tracer.options);
    tracer.warnings.extend(pitfalls::check(&tracer.options)?);
    super::extras::add(&mut tracer);
    super::script::add(&mut tracer)?;
    tracer.add_kernels_providers(kernels_providers);
    tracer.add_warnings();
    Ok(tracer)
}

#[derive(Default)]
struct Loader {
    library: Library,
    tracer: Tracer,
    /// The generator's section, and where it was named.
    generator: Option<(Text, Rc<Section>)>,
    has_chosen_kernels: bool,
    /// Those of the built-in kernels.
    kernels_providers: Vec<Provider>,
}

impl Loader {
    fn read_file(&mut self, path: &Placed<PathBuf>, from: Option<usize>) -> Result<()> {
        let file = self.library.load(path, from)?;
        let is_tracer = |section: &&Rc<Section>| section.name.value.eq_ignore_ascii_case("tracer");
        let sections = &self.library.files[file].sections;
        let own = sections.iter().find(is_tracer).cloned();
        let included = || self.library.get("tracer").filter(|_| from.is_none());
        let top = own.or_else(included).ok_or_else(|| {
            let first = sections
                .first()
                .and_then(|section| section.name.place.as_ref());
            Error::new(format!(
                "`{}` has no `[tracer]` section",
                path.value.display()
            ))
            .at(first)
            .help(
                "a configuration starts from `[tracer]`, with a line such as `trace = my_function`",
            )
        })?;
        self.read_tracer(&top)?;
        if from.is_some() {
            return Ok(());
        }
        match top.single("config", Value::one)? {
            Some(next) => self.read_file(&next.with(next.value.clone().into()), Some(top.file)),
            None => Ok(()),
        }
    }

    fn read_tracer(&mut self, top: &Rc<Section>) -> Result<()> {
        let Self {
            library, tracer, ..
        } = self;
        if let Some(name) = top.single("name", |value| value.one().or(Ok(String::new().into())))?
            && tracer.name.is_empty()
        {
            tracer.name = name.value;
        }
        for section in library.follow(top, "options")? {
            tracer.options.read(&section, false, |_| true)?;
        }
        library.search_path.clone_from(&tracer.options.search_path);
        library.enter(top)?;

        // Function sets come first: they may include the files that hold the lists.
        for section in &library.follow(top, "functions")?[1..] {
            tracer
                .function_sets
                .push(FunctionSet::read(library, section)?);
        }
        tracer
            .defines
            .extend(c_lines(library, top, "defines", "define")?);
        for (list, key) in LISTS {
            for section in &library.follow(top, list)?[1..] {
                let is_library = library.is_library(section);
                tracer
                    .options
                    .read(section, is_library, |name| name == key)?;
                // A library set with no `enable` key enables all that it traces.
                if is_library && key == "enable" && section.take(key).next().is_none() {
                    tracer.options.enable_traces_of(library, section)?;
                }
            }
        }
        let own = FunctionSet {
            name: top.name.value.clone(),
            signatures: signatures(library, top)?,
            ..FunctionSet::default()
        };
        if !own.signatures.is_empty() {
            tracer.function_sets.insert(0, own);
        }
        for section in &self.library.follow(top, "providers")?[1..] {
            self.read_provider(section)?;
        }
        for section in self.library.follow(top, "traces")? {
            self.choose_generator(&section)?;
        }
        self.has_chosen_kernels |= top.take("kernels").count() > 0;
        self.read_kernels(top)
    }

    fn read_kernels(&mut self, section: &Rc<Section>) -> Result<()> {
        for each in &self.library.follow(section, "kernels")?[1..] {
            // A list of others, such as `none`, is no kernel itself.
            if each.take("kernels").count() == 0 {
                let description = KernelDescription::read(each)?;
                self.tracer.kernels.push(description.into());
                for provider in &self.library.follow(each, "providers")?[1..] {
                    match self.library.is_library(provider) {
                        true => self.kernels_providers.push(Provider::read(provider, true)?),
                        false => self.read_provider(provider)?,
                    }
                }
            }
        }
        Ok(())
    }

    fn choose_generator(&mut self, section: &Section) -> Result<()> {
        for (name, generator) in self.library.named_by(section, "generator")? {
            match &self.generator {
                Some((_, first)) if Rc::ptr_eq(first, &generator) => {}
                Some((first, _)) => return Err(conflict("generator", first, name.place.as_ref())),
                None => self.generator = Some((name, generator)),
            }
        }
        Ok(())
    }

    fn read_generator(&mut self) -> Result<()> {
        if let (None, Some(default)) = (&self.generator, self.library.get("default-generator")) {
            self.library.enter(&default)?;
            self.choose_generator(&default)?;
        }
        if let Some((_, section)) = &self.generator {
            self.tracer.generator = Generator::read(&mut self.library, section)?;
        }
        Ok(())
    }

    /// The standard providers live in a library of their own, where no user's section hides theirs.
    fn read_standard_providers(&mut self) -> Result<()> {
        let users = mem::take(&mut self.library);
        let name = String::from("standard-providers").into();
        let all = self.library.section(&name, "providers")?;
        for section in &self.library.follow(&all, "providers")?[1..] {
            self.read_provider(section)?;
        }
        if !self.has_chosen_kernels {
            let name = String::from("standard-kernels").into();
            let all = self.library.section(&name, "kernels")?;
            self.read_kernels(&all)?;
        }
        self.library = users;
        Ok(())
    }

    fn read_provider(&mut self, section: &Rc<Section>) -> Result<()> {
        let is_library = self.library.is_library(section);
        let provider = Provider::read(section, is_library)?;
        // A provider's built-in signatures are used without DWARF only if the user names the provider.
        let options = &self.tracer.options;
        let prefix = format!("{}:", provider.name.value);
        let names_it = |selector: &Selector| selector.pattern.value.as_str().starts_with(&prefix);
        if !is_library || options.script.is_some() || options.traces.iter().any(names_it) {
            for set in &self.library.follow(section, "functions")?[1..] {
                let set = FunctionSet::read(&mut self.library, set)?;
                self.tracer.function_sets.push(set);
            }
        }
        self.tracer.providers.push(provider);
        Ok(())
    }
}

/// `--trace` adds to the file's functions, but a trigger or enable replaces the file's.
fn let_flags_win(options: &mut Options, flags: Options) {
    if !options.enables.is_empty() {
        options.enables.extend(flags.traces);
    }
    for (merged, given) in [
        (&mut options.enables, flags.enables),
        (&mut options.triggers, flags.triggers),
        (&mut options.stop_triggers, flags.stop_triggers),
    ] {
        if !given.is_empty() {
            *merged = given;
        }
    }
    options.cflags.extend(flags.cflags);
}

/// With no enables every function is enabled, and with no triggers recording starts at once.
fn apply_gen_options(options: &mut Options) {
    if matches!(
        options.gen_enables,
        Some(Generate::Disable | Generate::GlobalOn)
    ) {
        options.enables.clear();
    }
    match options.gen_triggers {
        Some(Generate::Disable) => options.triggers.clear(),
        Some(Generate::GlobalOn) => {
            options.triggers = vec![Selector {
                pattern: Pattern::new("*").into(),
                optional: true,
            }];
        }
        _ => {}
    }
}

impl Options {
    fn enable_traces_of(&mut self, library: &mut Library, set: &Rc<Section>) -> Result<()> {
        let mut listed = Self::default();
        for section in library.follow(set, "traces")? {
            listed.read(&section, true, |name| name == "trace")?;
        }
        self.enables.append(&mut listed.traces);
        Ok(())
    }
}

impl Tracer {
    /// A function stays in `fbt` if a pattern may expect it there, and a handler unless `sched` is named.
    fn add_kernels_providers(&mut self, mut providers: Vec<Provider>) {
        providers.retain(|provider| {
            let name = provider.name.value.as_str();
            self.names_provider(name) || !(name == "sched" || self.names_provider(DEFAULT_PROVIDER))
        });
        self.providers.append(&mut providers);
    }

    fn add_warnings(&mut self) {
        let mut lists = vec![&mut self.options.headers];
        lists.extend(self.function_sets.iter_mut().map(|set| &mut set.headers));
        if let Generator::Custom(generator) = &mut self.generator {
            lists.push(&mut generator.headers);
        }
        let headers = lists.into_iter().flatten();
        self.warnings.extend(headers.filter_map(mend_stray_quote));
        if self.options.warn {
            let names = self.providers.iter().map(|provider| &provider.name);
            self.warnings.extend(names.filter_map(unconventional));
        }
    }
}
