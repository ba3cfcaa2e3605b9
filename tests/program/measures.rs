//! Any measure reaches each command through the same flags.

use serde_json::json;

use crate::support::{each, pipe, run};

const TRAIN: &str = "torch-2.16/train.log";
const SCRIPT: &str = "torch-2.4/ts-control.txt";
const PROFILE: &str = "torch-2.4/ts-control.profile.txt";

#[test]
fn find_sorts_by_a_measure_and_gives_it_as_a_field() {
    let found = run(&["find", TRAIN, "is:saved", "-g", "0/0", "--sort", "saved", "--json"]).json();
    let sizes: Vec<u64> = each(&found["matches"], "saved_bytes").iter().map(|size| size.as_u64().unwrap()).collect();
    assert!(sizes.is_sorted_by(|a, b| a >= b), "{sizes:?}");
    assert_eq!(sizes.iter().sum::<u64>(), 39_296);
}

#[test]
fn a_measure_is_a_query_word() {
    let count =
        |query| each(&run(&["find", TRAIN, query, "-g", "0/0:forward", "--json"]).json()["matches"], "name").len();
    assert!(count("is:saved") > 0);
    assert_eq!(count("saved>0"), count("is:saved"));
}

#[test]
fn a_measure_is_a_column_of_the_nodes() {
    let shown = run(&["show", "torch-2.16/dump.json.zst", "--measure", "bytes"]).stdout;
    assert!(shown.lines().any(|line| line.trim_start().starts_with("2.0 KiB  wide ")), "{shown}");
}

#[test]
fn a_measure_that_the_input_lacks_says_how_to_get_it() {
    let ran = run(&["show", TRAIN, "--measure", "max"]);
    assert!(ran.stderr.contains("graphview run --values"), "{}", ran.stderr);
}

#[test]
fn a_line_has_its_profile() {
    let file = run(&["source", SCRIPT, "total.5", "--json"]).json()["file"].as_str().unwrap().to_owned();
    let ran = run(&["source", SCRIPT, &format!("{file}:87"), "--profile", PROFILE]);
    assert!(ran.stdout.contains("57 hits") && ran.stdout.contains("124.4 µs"), "{}{}", ran.stdout, ran.stderr);
}

#[test]
fn a_node_without_source_has_an_empty_stack() {
    let ran = pipe(r#"{"nodes": [{"name": "x", "op": "placeholder"}]}"#, &["source", "-", "x", "--json"]);
    assert_eq!(ran.json()["stack"], json!([]));
}
