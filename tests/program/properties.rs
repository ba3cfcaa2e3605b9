//! What holds for any dump, tried on seeded random changes of real ones.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::support::{bytes, data, each, pipe, run, text};

const TEXT_DUMPS: [&str; 9] = [
    "torch-2.16/corners.log",
    "torch-2.1/corners.log",
    "torch-2.4/corners.trace.log.zst",
    "torch-2.16/exported.txt",
    "torch-2.16/expanded.txt",
    "torch-2.16/fx-ir.txt",
    "torch-2.16/fx-tabular.txt",
    "torch-2.4/ts-control.txt",
    "wild/vllm-piecewise.txt",
];

fn graphs(input: impl AsRef<[u8]>) -> Vec<Value> {
    let ran = pipe(input, &["convert"]);
    if ran.stdout.is_empty() { Vec::new() } else { ran.json()["graphs"].as_array().unwrap().clone() }
}

/// A prefix's parts: fixed text, and fields that change from line to line.
fn prefix_part() -> impl Strategy<Value = String> {
    let fields = ["{clock}", "{iso}", "{count}", "{padded}", "{seconds}s", "{epoch}"].map(String::from);
    prop_oneof!["[A-Za-z][a-z_.-]{0,8}[0-9]?", "[\\[\\]()<>|:#*=@/»-]{1,2}", select(fields.to_vec())]
}

fn fill(prefix: &str, line: usize) -> String {
    let clock = format!("{:02}:{:02}:{:02}", 9 + line / 3600, (59 + line / 60) % 60, line % 60);
    (prefix
        .replace("{clock}", &clock)
        .replace("{iso}", &format!("2026-01-02T{clock}.{:07}Z", line * 7919 % 10_000_000)))
    .replace("{count}", &(line + 1).to_string())
    .replace("{padded}", &format!("{:>6}", line + 1))
    .replace("{seconds}", &format!("{:.2}", line as f64 * 0.37))
    .replace("{epoch}", &(1_767_000_000 + line / 7).to_string())
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn a_dump_cut_at_any_byte_keeps_its_complete_graphs(name in select([&TEXT_DUMPS[..], &["saved/version-1.json"]].concat()), cut: Index) {
        let whole = bytes(name);
        let cut = cut.index(whole.len());
        let (all, kept) = (graphs(&whole), graphs(&whole[..cut]));
        let starts = each(&run(&["list", "--json", name]).json()["graphs"], "input_line");
        let last_line = whole[..cut].iter().filter(|&&byte| byte == b'\n').count() as u64;
        let begun = starts.iter().filter(|line| line.as_u64().unwrap() <= last_line).count();
        prop_assert!(kept.len() + 1 >= begun);
        for (at, graph) in kept.iter().enumerate() {
            let nodes = graph["nodes"].as_array().unwrap().len();
            if at + 1 < kept.len() {
                prop_assert_eq!(graph, &all[at]);
            } else if graph["complete"] == true {
                prop_assert_eq!(nodes, all[at]["nodes"].as_array().unwrap().len());
            }
        }
        let rest = graphs(&whole[cut..]);
        if !name.ends_with(".json") && kept.len() + 1 < all.len() {
            prop_assert_eq!(each(&rest.last().unwrap()["nodes"], "inputs"), each(&all.last().unwrap()["nodes"], "inputs"));
        }
    }

    #[test]
    fn any_prefix_on_each_line_gives_the_same_graphs(name in select(TEXT_DUMPS.to_vec()), parts in prop::collection::vec(prefix_part(), 1..5)) {
        let (log, prefix) = (text(name), parts.join(" "));
        let prefixed: String = log.lines().enumerate().map(|(at, line)| format!("{} {line}\n", fill(&prefix, at))).collect();
        let facts = |graphs: Vec<Value>| ["name", "kind", "compile_id", "parent", "complete", "unparsed", "nodes"].map(|key| each(&graphs.clone().into(), key));
        prop_assert!(facts(graphs(&prefixed)) == facts(graphs(&log)), "{}", pipe(&prefixed, &["list"]).stdout);
    }
}

fn every_dump() -> impl Iterator<Item = String> {
    let folders = ["wild", "crashes", "torch-2.1", "torch-2.4", "torch-2.8", "torch-2.16"];
    let names = |folder: &'static str| {
        data(folder).read_dir().unwrap().map(move |file| format!("{folder}/{}", file.unwrap().file_name().display()))
    };
    folders
        .into_iter()
        .flat_map(names)
        .filter(|name| !["negative", ".py", "profile"].iter().any(|part| name.contains(part)))
}

#[test]
fn converting_what_convert_wrote_changes_nothing() {
    for name in every_dump() {
        let once = run(&["convert", &name]).stdout;
        assert!(once.contains("\"nodes\"") && pipe(&once, &["convert"]).stdout == once, "{name}");
    }
}

#[test]
fn the_scan_counts_the_nodes_that_a_parse_finds() {
    for name in every_dump() {
        let parsed: Vec<usize> =
            graphs(bytes(&name)).iter().map(|graph| graph["nodes"].as_array().unwrap().len()).collect();
        assert_eq!(each(&run(&["list", "--json", &name]).json()["graphs"], "nodes"), parsed, "{name}");
    }
}

#[test]
fn two_runs_in_one_file_keep_their_own_events_through_convert() {
    let twice = text("torch-2.16/corners.log").repeat(2);
    let listed = |dump: &str| each(&pipe(dump, &["list", "--json"]).json()["events"], "line");
    assert_eq!(listed(&twice), [24, 26, 24, 26]);
    assert_eq!(listed(&pipe(&twice, &["convert"]).stdout), [24, 26, 24, 26]);
}
