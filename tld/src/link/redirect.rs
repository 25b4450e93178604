//! Makes copies of the files whose relocations must change, and has the linker take those.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::arguments::Arguments;
use super::elf_edit::Elf;
use super::inputs::is_same_file;
use super::scratch::{self, Scratch};
use super::{archive, scripts};
use crate::error::{Error, Result};
use crate::mangling::demangle;
use crate::plan::{Account, EarlyShim, Gap, Retarget, Routes};
use crate::program::{Input, ObjectFile, Program};

/// How many folders deep a compiler driver's multilib can be.
const MULTILIB_DEPTH: usize = 5;

pub struct Copy {
    pub original: PathBuf,
    pub path: PathBuf,
    retargets: Vec<Retarget>,
    is_archive: bool,
    /// Whether it is on the command line, so that the linker need not search for it.
    pub is_named: bool,
}

impl Copy {
    /// Says what is lost as the linker took the original. Gives each symbol whose shim may now have
    /// changed the program, with this file's name, or fails if the user demanded it.
    pub fn account_for_original(&self, account: &mut Account) -> Result<Vec<(String, String)>> {
        let file = self.original.display().to_string();
        let is_early = |retarget: &&Retarget| {
            retarget.to.starts_with("__real_")
                && account.of(retarget.function).contains(&Gap::FromStartup)
        };
        let (early, others): (Vec<_>, Vec<_>) = self.retargets.iter().partition(is_early);
        let (vital, others): (Vec<&Retarget>, Vec<_>) =
            others.into_iter().partition(|retarget| retarget.is_vital);
        if let Some(vital) = vital
            .iter()
            .find(|vital| account.is_demanded(vital.function))
        {
            let name = demangle(&vital.symbol);
            return Err(Error::new(format!(
                "cannot trace `{name}`: the linker finds `{file}` by itself, and would not take tld's copy"
            ))
            .note("that file takes the function's address, or relies on the registers that it keeps")
            .help("name the file on the link line, or leave the function out with --exclude"));
        }
        for &Retarget { function, .. } in early {
            account.note_early_shim(function, EarlyShim::FileNotReplaced(file.clone()));
        }
        for &Retarget { function, .. } in others {
            account.add(function, Gap::FileNotReplaced(file.clone()));
        }
        Ok(vital
            .iter()
            .map(|vital| (vital.symbol.clone(), file.clone()))
            .collect())
    }
}

/// Writes the copies. `is_named` says whether the linker will be given a file by its path.
pub fn copy_files(
    routes: &Routes,
    program: &Program,
    is_named: impl Fn(&Path) -> bool,
    scratch: &Scratch,
) -> Result<Vec<Copy>> {
    let mut by_file: BTreeMap<&Path, Vec<_>> = BTreeMap::new();
    for (&index, retargets) in routes {
        let object = &program.objects()[index];
        by_file
            .entry(&object.path)
            .or_default()
            .push((object, retargets));
    }
    let mut copies = Vec::new();
    for (original, objects) in by_file {
        let copy = Copy {
            original: original.to_owned(),
            path: mirror(original, scratch)?,
            retargets: objects
                .iter()
                .flat_map(|(_, retargets)| retargets.to_vec())
                .collect(),
            is_archive: objects[0].0.member.is_some(),
            is_named: is_named(original),
        };
        let mut members = BTreeMap::new();
        for (object, retargets) in objects {
            let edited = edit(object, retargets)?;
            match &object.member {
                Some(member) => drop(members.insert(member.index, edited)),
                None => scratch::write(&copy.path, edited)?,
            }
        }
        if copy.is_archive {
            archive::copy(original, &members, &copy.path)?;
        }
        copies.push(copy);
    }
    Ok(copies)
}

/// A new path that ends as `original` does, since linker scripts place code by file name.
fn mirror(original: &Path, scratch: &Scratch) -> Result<PathBuf> {
    let parts = original
        .components()
        .filter(|part| matches!(part, Component::Normal(_)));
    let path = scratch.unique(parts.collect::<PathBuf>())?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder).map_err(|why| Error::io("make", folder, why))?;
    scratch.note_stand_in(&path, original);
    Ok(path)
}

/// The object with its relocations changed.
pub fn edit(object: &ObjectFile, retargets: &[Retarget]) -> Result<Vec<u8>> {
    let mut elf = Elf::parse(object.bytes().to_vec(), &object.to_string())?;
    let mut symbols = HashMap::new();
    let mut changes = HashMap::new();
    for Retarget { site, to, .. } in retargets {
        let symbol = *symbols
            .entry(to)
            .or_insert_with(|| elf.add_undefined(to, site.symbol.0));
        changes.insert(
            (site.section.0, site.offset, site.symbol.0),
            (symbol, site.addend),
        );
    }
    if !elf.retarget(&changes) {
        let error = Error::new(format!("cannot redirect the calls in `{object}`"));
        return Err(error
            .note("its relocations are in a form that tld cannot change")
            .help("use `--via patch`, or leave its functions out with --exclude"));
    }
    Ok(elf.finish())
}

/// Puts each copy in its original's place, or first on the path along which that was found.
pub fn substitute(copies: &[Copy], arguments: &mut Arguments, scratch: &Scratch) -> Result<()> {
    let mut search = Vec::new();
    let option =
        |name: &str, folder: &Path| OsString::from_iter([name.as_ref(), folder.as_os_str()]);
    for copy in copies {
        arguments.replace_file(&copy.original, &copy.path);
        if copy.is_named {
            continue;
        }
        let folders = copy.path.ancestors().skip(1);
        search.extend(folders.clone().take(1).map(|folder| option("-L", folder)));
        if !copy.is_archive && !arguments.is_direct {
            let ours = folders
                .take(MULTILIB_DEPTH)
                .take_while(|&folder| folder != scratch.folder());
            search.extend(ours.map(|folder| option("-B", folder)));
        }
    }
    arguments.prepend(search);
    let names = copies
        .iter()
        .filter_map(|copy| copy.original.to_str().zip(copy.path.to_str()));
    scripts::follow_copies(names.collect(), arguments, scratch)
}

/// The copies that the linker had to search for, and that are not among what it has `taken`.
pub fn passed_over<'a>(copies: &'a [Copy], taken: &[Input]) -> Vec<&'a Copy> {
    let is_taken = |copy: &Copy| {
        taken.iter().any(|input| {
            is_same_file(&input.path, &copy.path)
                && !(copy.is_archive && input.members.as_ref().is_some_and(Vec::is_empty))
        })
    };
    let searched = copies.iter().filter(|copy| !copy.is_named);
    searched.filter(|copy| !is_taken(copy)).collect()
}

/// Has GCC run its linker through a script that swaps the objects among `copies`, as a specs file
/// can name a start file by its whole path. Says whether there were any.
pub fn swap_start_files(
    copies: &[&Copy],
    arguments: &mut Arguments,
    scratch: &Scratch,
) -> Result<bool> {
    let has = |start: &[u8]| {
        arguments
            .words()
            .any(|word| word.as_encoded_bytes().starts_with(start))
    };
    let quoted = |path: &Path| Some(shlex::try_quote(path.to_str()?).ok()?.into_owned());
    let cases: String = copies
        .iter()
        .filter(|copy| !copy.is_archive)
        .filter_map(|copy| {
            Some(format!(
                "{}) word={};;\n",
                quoted(&copy.original)?,
                quoted(&copy.path)?
            ))
        })
        .collect();
    let splits = scratch
        .folder()
        .as_os_str()
        .as_encoded_bytes()
        .contains(&b',');
    if cases.is_empty() || splits || has(b"-wrapper") || !(has(b"-specs") || has(b"--specs")) {
        return Ok(false);
    }
    let script = scratch.unique("swap.sh")?;
    let text = format!(
        "for word do\nshift\ncase $word in\n{cases}esac\nset -- \"$@\" \"$word\"\ndone\nexec \"$@\"\n"
    );
    scratch::write(&script, text)?;
    let command = OsString::from_iter(["/bin/sh,".as_ref(), script.as_os_str()]);
    arguments.append(vec!["-wrapper".into(), command]);
    Ok(true)
}

/// Names the archives among `copies` outright. A specs file can put its own folders before ours,
/// but its libraries come after all arguments. Says whether there were any.
pub fn insist(copies: &[&Copy], arguments: &mut Arguments) -> bool {
    let archives: Vec<_> = copies.iter().filter(|copy| copy.is_archive).collect();
    for copy in &archives {
        arguments.replace_library(&copy.original, &copy.path);
    }
    let paths = archives
        .iter()
        .map(|copy| copy.path.clone().into_os_string());
    arguments.append(paths.collect());
    !archives.is_empty()
}
