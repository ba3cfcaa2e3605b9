//! Gathers the Python package's source for `include_dir!`, which would take in `__pycache__` too.

use std::path::Path;
use std::{env, fs, io};

const PACKAGE: &str = "python/graphview";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={PACKAGE}");
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("Cargo has set no OUT_DIR"))?;
    let copy = Path::new(&out).join("python");
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    copy_source(Path::new(PACKAGE), &copy)
}

fn copy_source(from: &Path, to: &Path) -> io::Result<()> {
    for entry in from.read_dir()? {
        let entry = entry?;
        let source = entry.path();
        let target = to.join(entry.file_name());
        if source.is_dir() {
            copy_source(&source, &target)?;
        } else if source.extension().is_some_and(|extension| extension == "py") {
            fs::create_dir_all(to)?;
            fs::copy(source, target)?;
        }
    }
    Ok(())
}
