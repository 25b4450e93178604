//! What the fuzz targets share.

use std::path::PathBuf;
use std::{env, fs};

/// A file in the folder that `fuzz/run` prepares.
pub fn prepared(name: &str) -> PathBuf {
    let folder = env::var_os("TLD_FUZZ_FOLDER").expect("start the fuzzer with fuzz/run");
    PathBuf::from(folder).join(name)
}

/// Writes a file there.
pub fn written(name: &str, bytes: &[u8]) -> PathBuf {
    let path = prepared(name);
    fs::write(&path, bytes).unwrap();
    path
}

/// Any error will do, but wording it must not panic either.
pub fn accept(result: Result<(), tld::Error>) {
    drop(result.map_err(|error| error.to_string()));
}
