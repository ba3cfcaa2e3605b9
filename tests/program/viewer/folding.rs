//! The node list folds.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::terminal::Terminal;
use crate::layers::{model, model_with_values};
use crate::support::PROGRAM;

const ESCAPE: &str = "\x1b";

pub fn open(dump: &Value, args: &[&str]) -> (Terminal, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("model.json"), dump.to_string()).unwrap();
    (Terminal::start((80, 40), folder.path(), &[&[PROGRAM, "model.json"], args].concat(), &[]), folder)
}

#[test]
fn alike_layers_are_one_row_which_opens_and_closes() {
    let (mut terminal, _folder) = open(&model(10), &[]);
    terminal.sees("↑ ▸ inputs 11 nodes").sees("▶ start").sees("↓ ▸ layers.0–9 ×10 Block 40 nodes").sees("12/53");
    terminal.keys("j").sees("enter unfold").keys("\r").sees("▶ ▸ layers.0 Block 4 nodes").sees("▸ layers.9");
    terminal.keys(")))\r").sees("▶ t_3 bf16[4,4] t(weight)").sees("layers.3.proj Part 25/53").sees("▾ rope");
    terminal.keys("H").sees("▶ ▸ proj").keys("hh").sees("▶ ▸ layers.0–9").keys("O").sees("▶ t_0").sees("sin_1");
    terminal.keys("Z").sees("▶ ▸ layers.0–9").keys("Z").sees("▶ t_0").click("▾ layers.1").sees("▶ ▸ layers.1");
}

#[test]
fn a_jump_a_search_and_a_filter_reach_into_the_folds() {
    let (mut terminal, _folder) = open(&model(10), &["--node", "mm_7"]);
    terminal.sees("▶ mm_7").keys("h").sees("▶ sin_6").keys("Z").sees("▶ ▸ layers.0–9");
    terminal.keys("/sin_2\r").sees("▶ sin_2").keys("fop:mm\r").sees("▶ mm_3").sees("▾ layers.4.proj");
    terminal.keys(")").sees("▶ mm_4").keys(ESCAPE).loses("op:mm").sees("▶ mm_4").sees("view_4");
}

#[test]
fn keys_go_to_the_next_layer_and_to_the_same_node_there() {
    let (mut terminal, _folder) = open(&model(10), &["--node", "view_8"]);
    terminal.sees("▶ view_8").keys("J").sees("▶ view_9").keys("J").sees("no layer comes after this");
    terminal.keys("KK").sees("▶ view_7").keys("(").sees("▶ t_6").keys(")").sees("▶ t_7");
}

#[test]
fn a_layer_that_lacks_the_node_is_skipped() {
    let mut dump = model(10);
    let nodes = dump["graphs"][0]["nodes"].as_array_mut().unwrap();
    nodes.iter_mut().find(|node| node["name"] == "mm_4").unwrap()["target"] = json!("torch.ops.aten.bmm.default");
    let (mut terminal, _folder) = open(&dump, &["--node", "mm_3"]);
    terminal.sees("▶ mm_3").keys("J").sees("▶ mm_5").sees("layers.4 Block has no such node; skipped 1 layer");
    terminal.keys("K").sees("▶ mm_3");
}

/// Three layers, a loss of that many nodes, and then a node that each layer saves, as a forward graph ends.
fn model_that_saves(loss_nodes: usize) -> Value {
    let mut dump = model(3);
    let nodes = dump["graphs"][0]["nodes"].as_array_mut().unwrap();
    let output = nodes.pop().unwrap();
    let call = |name: &str, stack: Value| json!({"name": name, "target": "aten.detach.default", "args": ["x"], "nn_module_stack": stack});
    nodes.extend((0..loss_nodes).map(|at| call(&format!("loss_{at}"), json!([]))));
    for layer in [2, 1, 0] {
        nodes.push(call(&format!("saved_{layer}"), json!([{"path": format!("layers.{layer}"), "type": "Block"}])));
    }
    nodes.push(output);
    dump
}

#[test]
fn a_small_last_layer_is_not_taken_into_the_one_before() {
    let (mut terminal, _folder) = open(&model_that_saves(1), &["--node", "mm_1"]);
    terminal.sees("▶ mm_1").keys("J").sees("▶ mm_2").keys("HH").sees("▶ ▸ layers.2 Block");
}

#[test]
fn a_layer_in_two_pieces_is_one_layer() {
    let (mut terminal, _folder) = open(&model_that_saves(9), &["--node", "mm_2"]);
    terminal.sees("▶ mm_2").keys("J").sees("no layer comes after this");
    terminal.keys("/saved_2\r").sees("▶ saved_2").keys("K").sees("no layer comes before this");
    terminal.keys("J").sees("▶ saved_1");
}

#[test]
fn the_same_node_is_found_in_a_module_that_is_wrapped() {
    let mut dump = model(10);
    let nodes = dump["graphs"][0]["nodes"].as_array_mut().unwrap();
    let wrapped = nodes.iter_mut().find(|node| node["name"] == "mm_4").unwrap();
    wrapped["nn_module_stack"][1]["path"] = json!("layers.4.inner.proj");
    let (mut terminal, _folder) = open(&dump, &["--node", "mm_3"]);
    terminal.sees("▶ mm_3").keys("J").sees("▶ mm_4").keys("J").sees("▶ mm_5");
}

#[test]
fn a_sorted_list_says_that_it_does_not_fold() {
    let (mut terminal, _folder) = open(&model(10), &[]);
    terminal.sees("▶ start").keys("o").sees("Sort by").keys("\r").sees("· by ");
    terminal.keys("Z").sees("sorted nodes do not fold; o changes the order");
}

#[test]
fn inputs_and_users_are_followed_through_hidden_views() {
    let (mut terminal, _folder) = open(&model(10), &["--node", "mm_1"]);
    terminal
        .sees("↓ view_1")
        .keys(".")
        .loses("view_1 bf16")
        .sees("mm(sin_0, weight′)")
        .sees("↓ sin_1 bf16[4,4] sin(mm_1′)");
    terminal.keys("l").sees("▶ sin_1").keys("h").sees("▶ mm_1").keys("h;").sees("▶ layers.1.proj.weight");
    terminal.keys("Fview_5\r").sees("go there").keys("\r").sees("▶ view_5").sees("views are shown again");
}

#[test]
fn a_layer_with_a_nan_is_not_hidden_in_the_fold() {
    let (mut terminal, _folder) = open(&model_with_values(|layer| json!({"nan": if layer == 4 { 3 } else { 0 }})), &[]);
    terminal.sees("▸ layers.0–3 ×4").sees("3 NaN ▸ layers.4 Block").sees("▸ layers.5–9 ×5");
    terminal.keys("m/5–9\r\r").sees("layers.5–9 · 25 of 53");
}
