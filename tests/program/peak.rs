//! The live bytes through a step. The true peaks are the allocator's, recorded by `scripts/record_memory.py`.

use serde_json::{Value, json};

use crate::support::{each, pipe, run, text};

const DDP: &str = "memory/ddp-buckets.log.zst";

fn log(case: &str) -> String {
    format!("memory/{case}.log.zst")
}

fn memory(args: &[&str]) -> Value {
    run(&[&["memory", "--json"], args].concat()).json()
}

/// How far the peak of `answer` lies from the allocator's for `case`, as a share of that.
fn error(answer: &Value, case: &str) -> f64 {
    let peaks: Value = serde_json::from_str(&text("memory/peaks.json")).unwrap();
    (answer["peak_bytes"].as_f64().unwrap() / peaks[case].as_f64().unwrap() - 1.0).abs()
}

fn sum(list: &Value) -> u64 {
    each(list, "bytes").iter().map(|bytes| bytes.as_u64().unwrap()).sum()
}

fn call(name: &str, operator: &str, input: &str, shape: Value) -> Value {
    let target = format!("torch.ops.aten.{operator}.default");
    json!({"name": name, "op": "call_function", "target": target, "args": [input], "dtype": "f32", "shape": shape})
}

/// A graph that takes `x` of 40 bytes, and returns the last of `calls`.
fn graph(calls: &[Value]) -> String {
    let mut nodes = vec![json!({"name": "x", "op": "placeholder", "dtype": "f32", "shape": [10]})];
    nodes.extend_from_slice(calls);
    nodes.push(json!({"name": "output", "op": "output", "inputs": [calls.last().unwrap()["name"]]}));
    json!({"graphview": 1, "graphs": [{"name": "f", "kind": "forward", "nodes": nodes}]}).to_string()
}

#[test]
fn the_graphs_give_the_allocators_peak_under_aot_eager() {
    for name in ["plain", "checkpoint", "break", "mutation", "dynamic", "inference", "llama"] {
        let case = format!("{name}.aot_eager");
        let answer = memory(&[&log(&case)]);
        assert!(error(&answer, &case) < 0.001, "{case}: {}", answer["peak_bytes"]);
        assert_eq!(answer["basis"], "graph");
    }
}

#[test]
fn what_is_alive_adds_up_to_the_top_of_the_curve() {
    let answer = memory(&[&log("plain.aot_eager")]);
    let top = answer["curve"].as_array().unwrap().iter().max_by_key(|point| point["bytes"].as_u64()).unwrap();
    assert_eq!([&top["bytes"], &json!(sum(&answer["live"]))], [&answer["peak_bytes"]; 2]);
    assert!(each(&answer["live"], "bytes").is_sorted_by(|a, b| a.as_u64() >= b.as_u64()));
    let first = &answer["live"][0];
    assert_eq!(json!([first["module"], first["line"], first["kind"]]), json!(["blocks.0.up", 17, "saved"]));
    assert_eq!(answer["parameter_bytes"], 4 * 4 * (2 * 64 * 256 + 256 + 64));
    for by in ["module", "line"] {
        assert_eq!(sum(&memory(&[&log("plain.aot_eager"), "--by", by])["rows"]), answer["peak_bytes"], "{by}");
    }
}

#[test]
fn the_curve_and_the_lists_are_drawn() {
    let printed =
        ["tensor", "module", "line"].map(|by| run(&["memory", &log("break.aot_eager"), "--top", "4", "--by", by]));
    insta::assert_snapshot!(printed.map(|ran| ran.stdout).join("\n"));
}

#[test]
fn a_view_allocates_nothing_and_keeps_its_storage_alive() {
    let calls = [
        call("a", "sin", "x", json!([10])),
        call("wide", "expand", "a", json!([100, 10])),
        call("b", "sum", "wide", json!([100])),
        call("c", "cos", "b", json!([100])),
    ];
    let answer = pipe(graph(&calls), &["memory", "--json"]).json();
    assert_eq!(each(&answer["curve"], "bytes"), [40, 40, 440, 800, 400]);
    assert_eq!(answer["peak"]["node"], "c");
}

#[test]
fn a_dynamic_size_has_its_recorded_value_or_the_one_asked_for() {
    let dynamic = log("dynamic.aot_eager");
    let size = &memory(&[&dynamic])["sizes"][0];
    assert_eq!(size["value"], 768);
    // The plain case is the same model at 512 rows.
    let at_512 = memory(&[&dynamic, "--size", &format!("{}=512", size["name"].as_str().unwrap())]);
    assert!(error(&at_512, "plain.aot_eager") < 0.001, "{}", at_512["peak_bytes"]);
}

#[test]
fn a_size_that_the_step_lacks_is_refused() {
    for (case, size, advice) in
        [("dynamic", "s1=4", "it has s"), ("plain", "s1=4", "fixed sizes"), ("plain", "s1", "s77=4096")]
    {
        let ran = run(&["memory", &log(&format!("{case}.aot_eager")), "--size", size]);
        assert!(ran.status == 2 && ran.stderr.contains(advice), "{}", ran.stderr);
    }
}

#[test]
fn a_symbol_without_a_value_is_asked_for() {
    let input = graph(&[call("a", "sin", "x", json!(["2*s3"]))]);
    let ran = pipe(&input, &["memory"]);
    assert!(ran.status == 1 && ran.stderr.contains("--size s3=N"), "{}", ran.stderr);
    assert_eq!(pipe(&input, &["memory", "--size", "s3=5", "--json"]).json()["peak_bytes"], 40);
}

#[test]
fn an_unknown_size_is_not_taken_for_zero_in_silence() {
    let input = graph(&[call("a", "nonzero", "x", json!(["u0"])), call("b", "sum", "a", json!([]))]);
    let printed = pipe(&input, &["memory"]).stdout;
    assert!(printed.starts_with("Peak: at least 4 B") && printed.contains("--size u0=N"), "{printed}");
    let ran = pipe(&input, &["memory", "--json"]);
    assert!(ran.stderr.contains("1 tensor of unknown size"), "{}", ran.stderr);
    assert_eq!(each(&ran.json()["live"], "bytes"), [json!(4), Value::Null]);
}

#[test]
fn a_dump_without_shapes_says_how_to_get_them() {
    let ran = run(&["memory", "torch-2.16/fx-ir.txt"]);
    assert_eq!((ran.status, ran.stdout.as_str()), (1, ""));
    assert!(ran.stderr.contains("TORCH_LOGS=") && ran.stderr.contains("graphview run"), "{}", ran.stderr);
}

#[test]
fn ddps_buckets_add_up() {
    assert_eq!(run(&["modules", DDP, "--graph", "1", "--json"]).json()["modules"][0]["saved_bytes"], 14_400);
    assert_eq!(run(&["modules", DDP, "--saved", "--json"]).json()["saved_bytes"], 14_400);
    assert!(run(&["modules", DDP, "--saved"]).stdout.ends_with("14.1 KiB in 3 tensors of the step\n"));
    assert_eq!(memory(&[DDP])["parameter_bytes"], 3 * 4 * 601 * 600);
}

#[test]
fn modules_covers_the_step_across_a_graph_break() {
    let [whole, broken] =
        ["plain", "break"].map(|case| run(&["modules", &log(&format!("{case}.aot_eager")), "--json"]).json());
    for field in ["saved_bytes", "parameter_bytes"] {
        assert_eq!(broken["step"]["modules"][0][field], whole["modules"][0][field], "{field}");
        assert!(broken["modules"][0][field].as_u64() < whole["modules"][0][field].as_u64(), "{field}");
    }
    let ran = run(&["modules", &log("break.aot_eager")]);
    assert!(ran.stdout.contains("blocks.0–3 ×4"), "{}", ran.stdout);
    assert!(ran.stderr.contains("Assumed: a step runs compiles 0/0, 1/0 once each"), "{}", ran.stderr);
}

#[test]
fn a_capture_knows_how_often_a_graph_runs_and_what_is_recomputed() {
    for case in ["blocks.aot_eager", "checkpointed-blocks.aot_eager"] {
        let answer = memory(&[&format!("memory/{case}.jsonl.zst")]);
        assert!(error(&answer, case) < 0.04, "{case}: {}", answer["peak_bytes"]);
        assert_eq!(answer["assumed"], false);
    }
}

#[test]
fn is_peak_selects_what_is_alive_at_the_peak() {
    let sorted = |list: &Value| {
        let mut names: Vec<String> =
            list.as_array().unwrap().iter().map(|item| format!("{} {}", item["graph"], item["name"])).collect();
        names.sort();
        names
    };
    let plain = log("plain.aot_eager");
    assert_eq!(
        sorted(&run(&["find", &plain, "is:peak", "--json"]).json()["matches"]),
        sorted(&memory(&[&plain])["live"])
    );
}
