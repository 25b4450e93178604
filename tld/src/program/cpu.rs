//! What a program's files say about its CPU and ABI.

use std::collections::BTreeMap;

use object::read::elf::{ElfFile, FileHeader, SectionHeader};
use object::{Endianness, Object, elf};

use super::ObjectFile;
use super::dwarf::{Debug, DebugSections};
use crate::error::Result;

const TAG_CPU_ARCH_PROFILE: u64 = 7;

/// How the compiler flags start that a shim must share with the program.
const ABI_FLAGS: &[&str] = &[
    "-m32",
    "-m64",
    "-mabi=",
    "-march=",
    "-marm",
    "-mbig-endian",
    "-mcmodel=",
    "-mcpu=",
    "-mfix-",
    "-mflat",
    "-mfloat-abi=",
    "-mfpu",
    "-mhard-float",
    "-misa-spec=",
    "-mlittle-endian",
    "-mlong-calls",
    "-mno-app-regs",
    "-mno-fpu",
    "-mno-pic-data-is-text-relative",
    "-mno-red-zone",
    "-mno-relax",
    "-mno-unaligned-access",
    "-mpic-register=",
    "-msingle-pic-base",
    "-msoft-float",
    "-mstrict-align",
    "-mthumb",
    "-ffixed-",
    "-fno-short-enums",
    "-fshort-enums",
    "-fshort-wchar",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    AArch64,
    Arm,
    RiscV,
    /// The 32-bit ABI.
    Sparc,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cpu {
    pub arch: Arch,
    /// `e_machine`.
    pub machine: u16,
    pub is_64: bool,
    pub big_endian: bool,
    /// `e_flags`.
    pub flags: u32,
    /// ARM or RISC-V build attributes that are numbers, by tag.
    pub numbers: BTreeMap<u64, u64>,
    /// Those that are text, such as `Tag_RISCV_arch` (5).
    pub texts: BTreeMap<u64, String>,
    /// `DW_AT_producer` of the first C or C++ file, objects before libraries.
    pub producer: Option<String>,
    /// The flags in `producer` that bear on the ABI. Clang records none.
    pub compiler_flags: Vec<String>,
}

impl Cpu {
    pub fn pointer_size(&self) -> u32 {
        if self.is_64 { 8 } else { 4 }
    }

    /// `Tag_CPU_arch`, if it is an ARM.
    pub fn arm_version(&self) -> Option<u64> {
        const TAG_CPU_ARCH: u64 = 6;
        self.arm_attribute(TAG_CPU_ARCH)
    }

    /// `A`, `R` or `M`, if it is an ARM.
    pub fn arm_profile(&self) -> Option<u8> {
        self.arm_attribute(TAG_CPU_ARCH_PROFILE)?.try_into().ok()
    }

    fn arm_attribute(&self, tag: u64) -> Option<u64> {
        self.numbers
            .get(&tag)
            .copied()
            .filter(|_| self.arch == Arch::Arm)
    }

    pub fn is_cortex_m(&self) -> bool {
        self.arm_profile() == Some(b'M')
    }

    /// Whether it is a Cortex-M without Thumb-2: ARMv6-M, ARMv6S-M or ARMv8-M Baseline.
    pub fn is_thumb1(&self) -> bool {
        matches!(self.arm_version(), Some(11 | 12 | 16))
    }

    /// Whether it is an ARM that passes floats in registers of their own.
    pub fn is_arm_hard_float(&self) -> bool {
        const TAG_ABI_VFP_ARGS: u64 = 28;
        self.arm_attribute(TAG_ABI_VFP_ARGS) == Some(1)
    }

    /// How many of an ARM's `d` registers a call may change.
    pub fn arm_scratch_doubles(&self) -> u32 {
        const TAG_FP_ARCH: u64 = 10;
        match self.numbers.get(&TAG_FP_ARCH) {
            None | Some(0) => 0,
            // VFPv3, VFPv4 and ARMv8 with all 32.
            Some(3 | 5 | 7) => 24,
            Some(_) => 8,
        }
    }

    /// The size of the largest float that a RISC-V's ABI passes in a floating-point register.
    pub fn riscv_float_bytes(&self) -> u32 {
        [0, 4, 8, 16][(self.flags as usize >> 1) & 3]
    }

    pub fn riscv_argument_registers(&self) -> u32 {
        const EF_RISCV_RVE: u32 = 8;
        if self.flags & EF_RISCV_RVE == 0 { 8 } else { 6 }
    }

    pub(super) fn of(image: Option<&ObjectFile>, objects: &[ObjectFile]) -> Result<Option<Self>> {
        let mut sources: Vec<_> = objects.iter().filter(|file| file.is_elf()).collect();
        sources.sort_by_key(|file| file.member.is_some());
        let Some(first) = image.or(sources.first().copied()) else {
            return Ok(None);
        };
        let Some(mut cpu) = Self::of_file(&first.parse()?) else {
            return Ok(None);
        };
        // lld gives an image the attributes of its first object. Assembly does not state its ABI.
        const TAG_ABI_FP_NUMBER_MODEL: u64 = 23;
        let says_little =
            cpu.arch == Arch::Arm && !cpu.numbers.contains_key(&TAG_ABI_FP_NUMBER_MODEL);
        for file in sources.iter().filter(|_| says_little) {
            let other =
                Self::of_file(&file.parse()?).filter(|other| other.arm_needs() > cpu.arm_needs());
            if let Some(other) = other {
                (cpu.numbers, cpu.texts) = (other.numbers, other.texts);
            }
        }
        cpu.producer = sources
            .into_iter()
            .chain(image)
            .find_map(|file| producers(&file.parse().ok()?, 1).pop());
        cpu.compiler_flags = (cpu.producer.iter())
            .flat_map(|producer| producer.split(' '))
            .filter(|word| ABI_FLAGS.iter().any(|start| word.starts_with(start)))
            .map(str::to_owned)
            .collect();
        Ok(Some(cpu))
    }

    /// What one file says by its header and attributes.
    pub fn of_file(file: &object::File<'_>) -> Option<Self> {
        match file {
            object::File::Elf32(file) => Some(Self::from_header(file)),
            object::File::Elf64(file) => Some(Self::from_header(file)),
            _ => None,
        }
    }

    /// Orders ARM files by how much they ask of the CPU and of their callers.
    fn arm_needs(&self) -> impl Ord {
        let has_profile = self.numbers.contains_key(&TAG_CPU_ARCH_PROFILE);
        (
            self.is_arm_hard_float(),
            self.arm_scratch_doubles(),
            has_profile,
            !self.is_thumb1(),
        )
    }

    fn from_header<Elf: FileHeader<Endian = Endianness>>(file: &ElfFile<'_, Elf>) -> Self {
        let endian = file.endian();
        let machine = file.elf_header().e_machine(endian);
        let mut cpu = Self {
            arch: match machine {
                elf::EM_X86_64 if file.is_64() => Arch::X86_64,
                elf::EM_AARCH64 if file.is_64() => Arch::AArch64,
                elf::EM_ARM => Arch::Arm,
                elf::EM_RISCV => Arch::RiscV,
                elf::EM_SPARC | elf::EM_SPARC32PLUS => Arch::Sparc,
                _ => Arch::Other,
            },
            machine: machine.0,
            is_64: file.is_64(),
            big_endian: !file.is_little_endian(),
            flags: file.elf_header().e_flags(endian).0,
            numbers: BTreeMap::new(),
            texts: BTreeMap::new(),
            producer: None,
            compiler_flags: Vec::new(),
        };
        // What precedes an attribute that cannot be read is still right.
        let _ = cpu.read_attributes(file);
        cpu
    }

    fn read_attributes<Elf: FileHeader>(&mut self, file: &ElfFile<'_, Elf>) -> object::Result<()> {
        const ARM_TAG_COMPATIBILITY: u64 = 32;
        let (kind, vendor): (_, &[u8]) = match self.arch {
            Arch::Arm => (elf::SHT_ARM_ATTRIBUTES, b"aeabi"),
            Arch::RiscV => (elf::SHT_RISCV_ATTRIBUTES, b"riscv"),
            _ => return Ok(()),
        };
        let endian = file.endian();
        let mut sections = file.elf_section_table().iter();
        let Some(section) = sections.find(|section| section.sh_type(endian) == kind) else {
            return Ok(());
        };
        let mut subsections = section.attributes(endian, file.data())?.subsections()?;
        while let Some(subsection) = subsections.next()? {
            let whole_file = subsection.subsubsections().next()?;
            let Some(whole_file) = whole_file.filter(|_| subsection.vendor() == vendor) else {
                continue;
            };
            let mut attributes = whole_file.attributes();
            while let Some(tag) = attributes.read_tag()? {
                let (is_number, is_text) = match (self.arch, tag) {
                    (Arch::Arm, 4 | 5) => (false, true),
                    (Arch::Arm, ARM_TAG_COMPATIBILITY) => (true, true),
                    (Arch::Arm, ..ARM_TAG_COMPATIBILITY) => (true, false),
                    _ => (tag % 2 == 0, tag % 2 == 1),
                };
                if is_number {
                    self.numbers.insert(tag, attributes.read_integer()?);
                }
                if is_text {
                    let text = String::from_utf8_lossy(attributes.read_string()?);
                    self.texts.insert(tag, text.into_owned());
                }
            }
        }
        Ok(())
    }
}

/// `DW_AT_producer` of the first `most` C or C++ units.
pub fn producers(file: &object::File<'_>, most: usize) -> Vec<String> {
    let Ok(sections) = DebugSections::load(file, false) else {
        return Vec::new();
    };
    let Ok(debug) = Debug::new(&sections) else {
        return Vec::new();
    };
    let roots = (0..debug.unit_count()).filter_map(|index| debug.root(index).ok());
    roots
        .filter(|root| root.language().is_c_family())
        .filter_map(|root| root.text(gimli::DW_AT_producer))
        .take(most)
        .collect()
}
