#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| graphview::fuzz::small_parsers(text));
