//! Finds an installed RTEMS BSP by its pkg-config file.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::config::read_text;
use crate::error::{Error, Placed, Result};

/// The most bytes that a pkg-config value may expand to.
const MAX_VALUE: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct Bsp {
    pub arch: String,
    /// RTEMS's major version as its tools spell it: `6`, or `4.11`.
    pub version: String,
    /// The installation that holds it.
    pub root: PathBuf,
    /// What code for this BSP must be compiled with.
    pub cflags: Vec<OsString>,
}

/// What the name of a file `<arch>-rtems<version>-<name>.pc` says.
struct Installed {
    arch: String,
    version: String,
    name: String,
    file: PathBuf,
}

impl Bsp {
    /// Looks for `arch/bsp` under `root`, and takes the newest RTEMS that has it.
    pub fn find(root: &Placed<PathBuf>, wanted: &Placed<String>) -> Result<Self> {
        let installed = installed_under(&root.value);
        if installed.is_empty() {
            let message = format!("no RTEMS BSP is installed in `{}`", root.value.display());
            return Err(Error::new(message)
                .at(root.place.as_ref().or(wanted.place.as_ref()))
                .help("set `rtems-path` (-r) to the folder that holds lib/pkgconfig"));
        }
        let newest = installed
            .iter()
            .filter(|bsp| bsp.is_called(&wanted.value))
            .max_by_key(|bsp| version_order(&bsp.version));
        match newest {
            Some(bsp) => bsp.read(&root.value),
            None => Err(unknown_bsp(&root.value, wanted, &installed)),
        }
    }

    /// The name of its compiler.
    pub fn compiler(&self) -> String {
        format!("{}-rtems{}-gcc", self.arch, self.version)
    }
}

/// Whether any BSP is installed under `root`.
pub fn is_installation(root: &Path) -> bool {
    !installed_under(root).is_empty()
}

/// A key that sorts `4.11` after `4.9` and before `6`.
pub fn version_order(version: &str) -> Vec<u32> {
    let parts = version.split('.');
    parts.map(|part| part.parse().unwrap_or(0)).collect()
}

fn installed_under(root: &Path) -> Vec<Installed> {
    let files = fs::read_dir(root.join("lib/pkgconfig")).into_iter();
    let files = files.flatten().flatten();
    files
        .filter_map(|file| Installed::new(file.path()))
        .collect()
}

fn unknown_bsp(root: &Path, wanted: &Placed<String>, installed: &[Installed]) -> Error {
    let mut names: Vec<_> = installed
        .iter()
        .map(|bsp| format!("{}/{}", bsp.arch, bsp.name))
        .collect();
    names.sort();
    names.dedup();
    Error::new(format!("no BSP `{}` in `{}`", wanted.value, root.display()))
        .at(&wanted.place)
        .note(format!("installed there: {}", names.join(", ")))
        .help("name one of the installed BSPs, as ARCH/BSP")
        .suggest(&wanted.value, names.iter().map(String::as_str))
}

impl Installed {
    fn new(file: PathBuf) -> Option<Self> {
        let stem = file.file_name()?.to_str()?.strip_suffix(".pc")?;
        let (arch, rest) = stem.split_once("-rtems")?;
        let (version, name) = rest.split_once('-')?;
        Some(Self {
            arch: arch.into(),
            version: version.into(),
            name: name.into(),
            file: file.clone(),
        })
    }

    fn is_called(&self, wanted: &str) -> bool {
        let (arch, version, name) = (&self.arch, &self.version, &self.name);
        wanted == format!("{arch}/{name}") || wanted == format!("{arch}-rtems{version}/{name}")
    }

    fn read(&self, root: &Path) -> Result<Bsp> {
        let source = read_text(&self.file)?;
        let cflags = cflags(&source.text, root).ok_or_else(|| {
            Error::new(format!("`{}` has no usable `Cflags` line", source.name))
                .help("install the BSP again")
        })?;
        Ok(Bsp {
            arch: self.arch.clone(),
            version: self.version.clone(),
            root: root.into(),
            cflags,
        })
    }
}

/// The `Cflags` of a pkg-config file. `root` stands for `${prefix}`, so an installation may move.
fn cflags(text: &str, root: &Path) -> Option<Vec<OsString>> {
    // The prefix goes in after the split, as its folders' names may hold spaces.
    const ROOT: &str = "\u{1}";
    let mut variables = HashMap::from([("prefix", ROOT.to_owned())]);
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let Some(split) = line.find(['=', ':']) else {
            continue;
        };
        let (name, value) = (line[..split].trim(), line[split + 1..].trim());
        let value = expand(value, &variables)?;
        if line[split..].starts_with('=') {
            variables.entry(name).or_insert(value);
        } else if name.eq_ignore_ascii_case("cflags") {
            let place_root = |flag: &String| {
                let parts: Vec<_> = flag.split(ROOT).map(OsString::from).collect();
                parts.join(root.as_os_str())
            };
            return Some(shlex::split(&value)?.iter().map(place_root).collect());
        }
    }
    None
}

fn expand(mut value: &str, variables: &HashMap<&str, String>) -> Option<String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = value.split_once("${") {
        let (name, after) = rest.split_once('}')?;
        expanded += before;
        expanded += variables.get(name).map_or("", String::as_str);
        if expanded.len() > MAX_VALUE {
            return None;
        }
        value = after;
    }
    Some(expanded + value)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PC: &str = "prefix=/where/it/was\nlibdir=${prefix}/lib\nABI=-mcpu=leon3\n\
                      Name: x\nCflags: ${ABI} -isystem${libdir}/include\n";

    fn installation() -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("my rtems/lib/pkgconfig");
        fs::create_dir_all(&folder).unwrap();
        for name in [
            "sparc-rtems4.11-leon3",
            "sparc-rtems7-leon3",
            "arm-rtems6-xilinx-zynq",
        ] {
            fs::write(folder.join(format!("{name}.pc")), PC).unwrap();
        }
        root
    }

    fn find(root: &tempfile::TempDir, name: &str) -> Result<Bsp> {
        Bsp::find(
            &root.path().join("my rtems").into(),
            &name.to_owned().into(),
        )
    }

    #[test]
    fn takes_the_newest_version_and_follows_a_moved_installation() {
        let root = installation();
        let bsp = find(&root, "sparc/leon3").unwrap();
        assert_eq!(bsp.compiler(), "sparc-rtems7-gcc");
        let include = format!("-isystem{}/my rtems/lib/include", root.path().display());
        assert_eq!(bsp.cflags, ["-mcpu=leon3", &include]);
        let older = find(&root, "sparc-rtems4.11/leon3").unwrap();
        assert_eq!(older.version, "4.11");
    }

    #[test]
    fn an_unknown_bsp_lists_the_installed_ones() {
        let error = find(&installation(), "sparc/sis").unwrap_err().to_string();
        assert!(error.contains("arm/xilinx-zynq, sparc/leon3"), "{error}");
    }
}
