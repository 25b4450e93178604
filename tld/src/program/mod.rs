//! Objects, archives and ELF images: their symbols and signatures.
