//! Copies an archive with some of its members replaced.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};

use crate::error::{Error, Result};
use crate::program::ObjectFile;

const HEADER_BYTES: usize = 60;

/// Writes a GNU archive with the members and index of `original`. `replaced` gives new contents by
/// position, which may define more symbols. A thin archive becomes an ordinary one.
pub fn copy(original: &Path, replaced: &BTreeMap<usize, Vec<u8>>, copy: &Path) -> Result<()> {
    let file = ObjectFile::open(original)?;
    let archive = ArchiveFile::parse(file.bytes()).map_err(|why| file.damaged(why))?;
    let members: Vec<_> = archive
        .members()
        .collect::<object::Result<_>>()
        .map_err(|why| file.damaged(why))?;
    let mut outside = HashMap::new();
    for (index, member) in members
        .iter()
        .enumerate()
        .filter(|(_, member)| member.is_thin())
    {
        let path = original.with_file_name(&*String::from_utf8_lossy(member.name()));
        outside.insert(index, ObjectFile::open(&path)?);
    }
    let mut contents = Vec::new();
    for (index, member) in members.iter().enumerate() {
        let data = match (replaced.get(&index), outside.get(&index)) {
            (Some(data), _) => data,
            (None, Some(file)) => file.bytes(),
            (None, None) => member.data(file.bytes()).map_err(|why| file.damaged(why))?,
        };
        let name = member
            .name()
            .rsplit(|&byte| byte == b'/')
            .next()
            .unwrap_or_default();
        contents.push((name, data));
    }

    // The index knows a member by where its header lies.
    let header_at = |header: &object::archive::Header| {
        std::ptr::from_ref(header).addr() - file.bytes().as_ptr().addr()
    };
    let positions: HashMap<_, _> = (members.iter().enumerate())
        .filter_map(|(index, member)| Some((header_at(member.header()?) as u64, index)))
        .collect();
    let Some(index) = archive.symbols().map_err(|why| file.damaged(why))? else {
        // lld then reads every member, which it would not do for an index of the changed ones.
        return write(copy, &contents, &[]).map_err(|why| Error::io("write", copy, why));
    };
    let mut symbols = Vec::new();
    for symbol in index {
        let symbol = symbol.map_err(|why| file.damaged(why))?;
        let member = positions
            .get(&symbol.offset().0)
            .ok_or_else(|| file.damaged("its index is out of date"))?;
        symbols.push((symbol.name(), *member));
    }
    let listed: HashSet<_> = symbols.iter().copied().collect();
    for (&member, data) in replaced {
        let object = object::File::parse(&**data).map_err(|why| file.damaged(why))?;
        let defined =
            (object.symbols()).filter(|symbol| symbol.is_global() && symbol.is_definition());
        let defined = defined.filter_map(|symbol| Some((symbol.name_bytes().ok()?, member)));
        symbols.extend(defined.filter(|symbol| !listed.contains(symbol)));
    }
    write(copy, &contents, &symbols).map_err(|why| Error::io("write", copy, why))
}

fn write(path: &Path, members: &[(&[u8], &[u8])], symbols: &[(&[u8], usize)]) -> io::Result<()> {
    let (mut names, mut name_offsets) = (Vec::new(), Vec::new());
    for (name, _) in members {
        name_offsets.push(names.len());
        names.extend([name, &b"/\n"[..]].concat());
    }
    let space = |bytes: usize| HEADER_BYTES + bytes.next_multiple_of(2);
    let index_bytes = 4 + symbols
        .iter()
        .map(|(name, _)| 4 + name.len() + 1)
        .sum::<usize>();
    let mut next = object::archive::MAGIC.len() + space(index_bytes) + space(names.len());
    let mut offsets = Vec::new();
    for (_, data) in members {
        offsets.push(u32::try_from(next).map_err(|_| io::ErrorKind::FileTooLarge)?);
        next += space(data.len());
    }
    let mut index = Vec::from((symbols.len() as u32).to_be_bytes());
    index.extend(
        symbols
            .iter()
            .flat_map(|&(_, member)| offsets[member].to_be_bytes()),
    );
    index.extend(symbols.iter().flat_map(|(name, _)| name.iter().chain(&[0])));

    let mut file = BufWriter::with_capacity(1 << 16, File::create(path)?);
    file.write_all(&object::archive::MAGIC)?;
    let mut add = |name: &str, data: &[u8]| {
        writeln!(
            file,
            "{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`",
            0,
            0,
            0,
            644,
            data.len()
        )?;
        file.write_all(data)?;
        file.write_all(&b"\n"[..data.len() % 2])
    };
    if !symbols.is_empty() {
        add("/", &index)?;
    }
    add("//", &names)?;
    for ((_, data), name) in members.iter().zip(name_offsets) {
        add(&format!("/{name}"), data)?;
    }
    file.flush()
}
