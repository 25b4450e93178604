fn main() -> Result<(), tld::Error> {
    println!("cargo::rerun-if-changed=src/calc.c");
    let mut library = cc::Build::new();
    library.file("src/calc.c").debug(true).compile("calc");
    tld::Build::new().trace("calc_*").emit()
}
