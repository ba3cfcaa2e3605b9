//! What is kept for backward.

use serde_json::{Value, json};

use crate::support::{each, pipe, run};

const TRAIN: &str = "torch-2.16/train.log";

fn root(args: &[&str]) -> Value {
    run(&[&["modules", "--json"], args].concat()).json()["modules"][0].clone()
}

/// A forward graph of `nodes` that returns `saved`, and a backward graph that takes them.
fn pair(nodes: Value, saved: &[&str]) -> String {
    let mut forward = nodes.as_array().unwrap().clone();
    forward.push(json!({"name": "output", "op": "output", "inputs": saved}));
    let backward: Vec<Value> = saved.iter().map(|name| json!({"name": name, "op": "placeholder"})).collect();
    let graph = |kind, nodes| json!({"name": kind, "kind": kind, "compile_id": "0/0", "nodes": nodes});
    json!({"graphview": 1, "graphs": [graph("forward", forward), graph("backward", backward)]}).to_string()
}

fn call(name: &str, operator: &str, input: &str, shape: Value) -> Value {
    let target = format!("torch.ops.aten.{operator}.default");
    json!({"name": name, "op": "call_function", "target": target, "args": [input], "dtype": "f32", "shape": shape})
}

#[test]
fn every_stage_gives_the_bytes_that_were_measured_on_live_tensors() {
    for graph in ["1", "2", "3", "4"] {
        assert_eq!(root(&[TRAIN, "--graph", graph])["saved_bytes"], 39_296, "graph {graph}");
    }
}

#[test]
fn a_symbolic_size_is_an_expression() {
    let root = root(&[TRAIN, "--graph", "0/1:forward"]);
    assert_eq!(root["saved_bytes"], Value::Null);
    // At the first compile's length of 8, this is 39,296.
    assert_eq!(root["saved_bytes_expr"], "32*s27*s27 + 4656*s27");
}

#[test]
fn tensors_are_listed_largest_first_with_module_and_line() {
    let listed = run(&["modules", TRAIN, "--saved", "--json"]).json();
    let bytes: Vec<u64> = each(&listed["saved"], "bytes").iter().map(|bytes| bytes.as_u64().unwrap()).collect();
    assert!(bytes.is_sorted_by(|a, b| a >= b));
    assert_eq!((bytes.iter().sum::<u64>(), &listed["graph"]), (39_296, &json!(3)));
    let first = &listed["saved"][0];
    assert_eq!(
        [&first["name"], &first["module"], &first["line"]],
        [&json!("addmm_2"), &json!("layers.0.mlp.0"), &json!(47)]
    );
    assert!(run(&["modules", TRAIN, "--saved"]).stdout.ends_with("38.4 KiB in 28 tensors of graph 3\n"));
}

#[test]
fn a_storage_counts_once_and_an_input_never() {
    let nodes = json!([
        {"name": "x", "op": "placeholder", "dtype": "f32", "shape": [10]},
        call("of_input", "t", "x", json!([10])),
        call("made", "sin", "x", json!([10])),
        call("wide", "expand", "made", json!([100, 10])),
        call("narrow", "slice", "made", json!([2])),
        call("in_place", "relu_", "narrow", json!([2])),
    ]);
    let listed = pipe(pair(nodes, &["x", "of_input", "wide", "in_place"]), &["modules", "--saved", "--json"]).json();
    assert_eq!(each(&listed["saved"], "name"), ["made"]);
    assert_eq!(listed["saved_bytes"], 40);
}

#[test]
fn a_tensor_without_a_type_makes_the_sum_unknown() {
    let nodes = json!([call("a", "ones", "", json!([4])), {"name": "b", "op": "call_function"}]);
    let root = &pipe(pair(nodes, &["a", "b"]), &["modules", "--json"]).json()["modules"][0];
    assert_eq!([&root["saved_bytes"], &root["saved_bytes_expr"]], [&Value::Null; 2]);
}

#[test]
fn nothing_is_claimed_without_a_backward_graph() {
    assert_eq!(root(&["torch-2.16/dump.json.zst"])["saved_bytes"], Value::Null);
    let ran = run(&["modules", "torch-2.16/dump.json.zst", "--saved"]);
    assert_eq!((ran.status, ran.stdout.as_str()), (1, ""));
    assert!(ran.stderr.contains("TORCH_LOGS=aot_graphs"), "{}", ran.stderr);
}
