//! Regular expressions that are part of the program.

use regex::bytes::Regex;

/// A regular expression over bytes that is compiled when it is first used.
macro_rules! pattern {
    ($source:expr) => {
        std::sync::LazyLock::new(|| $crate::text::compile($source))
    };
}
pub(crate) use pattern;

#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests use each")]
pub fn compile(source: &str) -> Regex {
    Regex::new(source).expect("a built-in pattern is valid")
}
