//! The functions in objects whose code is made only during the link.

use object::{Object, ObjectSection};

use super::ObjectFile;

/// What follows the two names in an entry of GCC's table: kind, visibility, size and slot.
const ENTRY_TAIL: usize = 14;
const WEAK_DEFINITION: u8 = 1;
const FUNCTION: u8 = 1;

/// The global functions that a GCC LTO object defines.
pub fn defined_functions(file: &ObjectFile) -> Vec<String> {
    let Ok(elf) = file.parse() else {
        return Vec::new();
    };
    let table = |start: &str| {
        let mut sections = elf.sections();
        let section =
            sections.find(|section| section.name().is_ok_and(|name| name.starts_with(start)));
        section
            .and_then(|section| section.data().ok())
            .unwrap_or_default()
    };
    // After a version, the extension gives each symbol's type and kind of section.
    let mut types = table(".gnu.lto_.ext_symtab").iter().skip(1).step_by(2);
    let (mut rest, mut functions) = (table(".gnu.lto_.symtab"), Vec::new());
    while let [name, _comdat, tail] = rest.splitn(3, |&byte| byte == 0).collect::<Vec<_>>()[..]
        && let Some((fields, next)) = tail.split_at_checked(ENTRY_TAIL)
    {
        if types.next().is_none_or(|&kind| kind == FUNCTION) && fields[0] <= WEAK_DEFINITION {
            functions.push(String::from_utf8_lossy(name).into_owned());
        }
        rest = next;
    }
    functions
}
