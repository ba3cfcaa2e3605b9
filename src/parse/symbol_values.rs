//! The value that a log gives each dynamic size when Dynamo makes a symbol of it.

use memchr::{memchr, memmem, memrchr};

use crate::model::Name;

const WORD: &str = "create_symbol";

/// In the order of the lines of `log`. With a `pid`, only that process's.
pub fn read(log: &[u8], pid: Option<u32>) -> Vec<(Name, i64)> {
    let pid = pid.map(|pid| format!(" {pid} "));
    let mut values = Vec::new();
    let mut rest = log;
    while let Some(at) = memmem::find(rest, WORD.as_bytes()) {
        let start = memrchr(b'\n', &rest[..at]).map_or(0, |end| end + 1);
        let end = memchr(b'\n', &rest[at..]).map_or(rest.len(), |length| at + length);
        let line = String::from_utf8_lossy(&rest[start..end]);
        if let Some((prefix, record)) = line.split_once(WORD)
            && pid.as_ref().is_none_or(|pid| prefix.contains(pid))
        {
            values.extend(symbol(record));
        }
        rest = &rest[end..];
    }
    values
}

/// What follows the word: ` s77 = 5 for …` under TORCH_LOGS, and `": {"symbol": "s77", "val": "5", …` in TORCH_TRACE.
fn symbol(record: &str) -> Option<(Name, i64)> {
    let (name, rest) = match record.strip_prefix("\": {\"symbol\": \"") {
        Some(traced) => traced.split_once("\", \"val\": \"")?,
        None => record.strip_prefix(' ')?.split_once(" = ")?,
    };
    Some((name.into(), rest.split([' ', '"']).next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_kinds_of_log_give_the_values_of_one_process() {
        let log = b"I1225 17:00:13.1 7 a.py:1] [0/0] create_symbol s77 = 5 for L['x'].size()[0] [2, int_oo]\n\
            I1225 17:00:13.1 8 a.py:1] [0/0] create_symbol s77 = 9 for L['x'].size()[0] [2, int_oo]\n\
            V1225 17:00:13.1 7 a.py:1] {\"create_symbol\": {\"symbol\": \"s27\", \"val\": \"6\", \"vr\": \"[2, int_oo]\"}}";
        assert_eq!(super::read(log, Some(7)), [("s77".into(), 5), ("s27".into(), 6)]);
    }
}
