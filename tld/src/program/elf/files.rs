//! The files of a link, mapped into memory so that only what is read costs time.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::Mmap;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSection};

use crate::error::{Error, Result};

const ELF_MAGIC: &[u8] = b"\x7fELF";
const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

/// An object or an archive. Other files, such as shared libraries and scripts, are passed over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub path: PathBuf,
    /// The members that the link took from an archive. `None` stands for all of them.
    pub members: Option<Vec<String>>,
}

/// One ELF file or LLVM bitcode file, alone or in an archive.
#[derive(Clone)]
pub struct ObjectFile {
    pub path: PathBuf,
    pub member: Option<Member>,
    map: Arc<Mmap>,
    range: Range<usize>,
    lto: bool,
}

/// An object's place in its archive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    /// Its position, from 0. Names can repeat.
    pub index: usize,
}

impl Input {
    pub(in crate::program) fn objects(&self) -> Result<Vec<ObjectFile>> {
        let whole = ObjectFile::open(&self.path)?;

        let files = if whole.is_archive() {
            self.members_of(&whole)?
        } else {
            vec![whole]
        };
        let mut objects = Vec::new();
        for mut file in files {
            if file.is_bitcode() {
                file.lto = true;
            } else if file.is_elf() {
                let elf = file.parse()?;
                if elf.kind() != ObjectKind::Relocatable {
                    continue;
                }
                file.lto = elf.section_by_name(".gnu.lto_.opts").is_some();
            } else {
                continue;
            }
            objects.push(file);
        }
        Ok(objects)
    }

    /// Whether this is an archive with `symbol` in its index, be that member taken or not.
    pub(in crate::program) fn lists(&self, symbol: &str) -> bool {
        let search = || {
            let whole = ObjectFile::open(&self.path).ok()?;
            let index = ArchiveFile::parse(whole.bytes()).ok()?.symbols().ok()??;
            Some(
                index
                    .flatten()
                    .any(|entry| entry.name() == symbol.as_bytes()),
            )
        };
        search().unwrap_or(false)
    }

    /// The name and path of each member, if this is a thin archive.
    pub fn thin_members(&self) -> Vec<(String, PathBuf)> {
        let list = || {
            let whole = ObjectFile::open(&self.path).ok()?;
            let archive = ArchiveFile::parse(whole.bytes())
                .ok()
                .filter(ArchiveFile::is_thin)?;
            let names = archive
                .members()
                .map_while(Result::ok)
                .map(|member| String::from_utf8_lossy(member.name()));
            Some(
                names
                    .map(|name| (name.to_string(), self.path.with_file_name(&*name)))
                    .collect(),
            )
        };
        list().unwrap_or_default()
    }

    fn members_of(&self, whole: &ObjectFile) -> Result<Vec<ObjectFile>> {
        let file_name = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
        // Linkers differ in how much of a thin member's path they print.
        let taken: Option<HashSet<String>> =
            (self.members.as_ref()).map(|names| names.iter().map(|name| file_name(name)).collect());
        let archive = ArchiveFile::parse(whole.bytes()).map_err(|why| whole.damaged(why))?;
        let mut files = Vec::new();
        for (index, member) in archive.members().enumerate() {
            let member = member.map_err(|why| whole.damaged(why))?;
            let name = String::from_utf8_lossy(member.name()).into_owned();
            if taken
                .as_ref()
                .is_some_and(|taken| !taken.contains(&file_name(&name)))
            {
                continue;
            }
            let contents = if member.is_thin() {
                ObjectFile::open(&self.path.with_file_name(&name))?
            } else {
                let length = member
                    .data(whole.bytes())
                    .map_err(|why| whole.damaged(why))?
                    .len();
                let start = member.file_range().0 as usize;
                ObjectFile {
                    range: start..start + length,
                    ..whole.clone()
                }
            };
            files.push(ObjectFile {
                path: self.path.clone(),
                member: Some(Member { name, index }),
                ..contents
            });
        }
        Ok(files)
    }
}

impl ObjectFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|why| Error::io("read", path, why))?;
        if path.is_dir() {
            return Err(Error::io(
                "read",
                path,
                std::io::ErrorKind::IsADirectory.into(),
            ));
        }
        // SAFETY: the map is only read, and, like the linker, we need inputs to stay as they are
        // while a link runs.
        let map = unsafe { Mmap::map(&file) }.map_err(|why| Error::io("read", path, why))?;
        Ok(Self {
            path: path.to_owned(),
            member: None,
            range: 0..map.len(),
            map: Arc::new(map),
            lto: false,
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map[self.range.clone()]
    }

    pub fn is_elf(&self) -> bool {
        self.bytes().starts_with(ELF_MAGIC)
    }

    pub fn is_bitcode(&self) -> bool {
        self.bytes().starts_with(BITCODE_MAGIC)
    }

    pub fn is_archive(&self) -> bool {
        [object::archive::MAGIC, object::archive::THIN_MAGIC]
            .iter()
            .any(|magic| self.bytes().starts_with(magic))
    }

    /// Whether it is one of the compiler's own, such as `crtbeginS.o`.
    pub fn is_start_file(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        self.member.is_none() && name.trim_start_matches(['S', 'r']).starts_with("crt")
    }

    /// Whether the tools that made it have left this in their signatures.
    pub fn comment_has(&self, word: &[u8]) -> bool {
        let comment = self
            .parse()
            .ok()
            .and_then(|elf| elf.section_by_name(".comment")?.data().ok());
        comment.is_some_and(|comment| comment.windows(word.len()).any(|part| part == word))
    }

    /// Whether its code is made only during the link.
    pub fn is_lto(&self) -> bool {
        self.lto
    }

    pub fn parse(&self) -> Result<object::File<'_>> {
        object::File::parse(self.bytes()).map_err(|why| match self.is_elf() {
            true => self.damaged(why),
            false => Error::new(format!("`{self}` is not an ELF file"))
                .help("name an ELF image, an object, or an archive of objects"),
        })
    }

    pub fn damaged(&self, why: impl Display) -> Error {
        Error::new(format!("cannot read `{self}`: {why}"))
            .help("the file is damaged: build it again")
    }
}

impl Display for ObjectFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.path.display())?;
        match &self.member {
            Some(member) => write!(formatter, "({})", member.name),
            None => Ok(()),
        }
    }
}
