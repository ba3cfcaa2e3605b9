//! The files of a folder, in the order in which people would list them.

use std::path::{Path, PathBuf};

/// Every regular file below `folder`, but none that is hidden. Links to folders are not followed.
pub fn files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut pending = vec![folder.read_dir()?];
    while let Some(entries) = pending.pop() {
        for entry in entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.extend(path.read_dir());
            } else if path.is_file() {
                found.push(path);
            }
        }
    }
    found.sort_by_cached_key(|path| natural_key(path));
    Ok(found)
}

/// Puts `rank_2` before `rank_10`, and a `torch_compile_debug` forward folder before its backward one.
fn natural_key(path: &Path) -> Vec<u8> {
    let text = path.to_string_lossy().replace("_backward_", "_gradient_");
    let mut key = Vec::new();
    for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            key.resize(key.len() + 20usize.saturating_sub(run.len()), b'0');
        }
        key.extend_from_slice(run);
    }
    key
}
