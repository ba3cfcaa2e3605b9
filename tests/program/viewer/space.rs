//! The space goes to what is being read.

use serde_json::{Value, json};

use super::folding::open;
use super::screens::colour_of;
use super::terminal::{NARROW, Terminal};

#[test]
fn the_help_is_one_screen_and_leads_to_every_key() {
    let mut terminal = Terminal::open(NARROW, &["torch-2.16/train.log"]);
    let screen = terminal.sees("▶ x").keys("?").sees("Fold").sees("j k down, up").sees("q quit").text();
    let help = screen.split_once("━ Keys").unwrap().1;
    assert!(!help.contains("1–") && !help.contains('…'), "{screen}");
}

#[test]
fn hardly_a_row_of_a_backward_graph_is_clipped_on_a_wide_screen() {
    let mut terminal = Terminal::open((170, 45), &["torch-2.16/train.log", "-g", "4", "--node", "mm_4"]);
    let screen = terminal.sees("recompile model.py:57").sees("watching").sees("▶ mm_4").loses("cut off").text();
    assert!(screen.matches("…┃").count() <= 1, "{screen}");
}

#[test]
fn nodes_with_measurements_get_the_whole_width_of_a_tall_screen() {
    let mut terminal = Terminal::open((170, 45), &["--demo"]);
    let screen = terminal.sees("NaN is made here").sees("time min max nan").sees("self.variance.sqrt()").settled_text();
    assert!(!screen.contains("…┃") && screen.contains("Module stack"), "{screen}");
}

#[test]
fn f32_and_half_types_differ_in_colour() {
    let mut terminal = Terminal::open(NARROW, &["torch-2.16/train.log"]);
    terminal.sees("▶ x");
    assert_ne!(colour_of(&terminal, "f32[2,8,32]").unwrap(), colour_of(&terminal, "bf16[2,8,32]").unwrap());
}

#[test]
fn a_diff_and_the_saved_tensors_are_read_on_a_narrow_screen() {
    let mut terminal = Terminal::open(NARROW, &["torch-2.16/train.log", "edited/train.log.zst"]);
    terminal.sees("1/16").sees("▶ x").keys("s").sees("bf16[16,128] model.py:47 ~layers.0.mlp.0").keys("qd\r");
    terminal.sees("# model.py:49 ~layers.0\n+ mul_3 bf16[2,8,32] linear_1 * 0.5\n").sees("inputs linear_1 → mul_3");
    terminal.keys("\r").sees("9/16").sees("▶ mul_3");
}

#[test]
fn an_error_opens_on_its_explanation_and_has_short_paths() {
    let mut terminal = Terminal::open(NARROW, &["events/fullgraph.trace.zst"]);
    terminal.sees("Hint: Avoid calling builtin `print`").loses("Traceback");
    terminal.keys("/the whole message\r").sees("Traceback (most recent call last)").sees("File \"…/torch/");
}

#[test]
fn the_header_counts_each_kind_of_event() {
    Terminal::open(NARROW, &["events/limit.trace.zst"]).sees("! 2 errors, 3 recompiles");
}

#[test]
fn enter_on_a_recompile_does_not_look_for_an_error() {
    let mut terminal = Terminal::open(NARROW, &["torch-2.16/train.log"]);
    let screen = terminal.sees("1 recompile").sees("▶ x").keys("!").sees("━ recompile").keys("\r").settled_text();
    assert!(screen.contains("! next event") && !screen.contains("no error"), "{screen}");
}

fn call(name: &str, operator: &str, args: &[&str]) -> Value {
    json!({"name": name, "op": "call_function", "target": format!("aten.{operator}.default"), "args": args, "dtype": "f32", "shape": [4]})
}

#[test]
fn the_columns_fit_the_rows_on_screen() {
    let numbers = |count: usize| vec!["1000"; count].join(", ");
    let mut nodes = vec![call("a", "full", &[&numbers(10)]), call("cut", "full", &[&numbers(20)])];
    nodes.extend((10..60).map(|at| call(&format!("n{at}"), "sin", &["a"])));
    // These are further down than the screen reaches.
    nodes.extend((10..60).map(|at| call(&format!("a_far_longer_name_{at}"), "sin", &["a"])));
    let (mut terminal, _folder) = open(&json!({"nodes": nodes}), &[]);
    let screen = terminal.sees("▶ a ").settled_text();
    for row in
        [format!("a    f32[4]  full({})", numbers(10)), "cut  f32[4]  full(".into(), "n10  f32[4]  sin(a)".into()]
    {
        assert!(screen.contains(&row), "no {row:?} in\n{screen}");
    }
}

#[test]
fn a_row_that_is_cut_gives_up_its_padding() {
    let mut nodes = vec![call("a", "full", &[&vec!["1000"; 20].join(", ")])];
    nodes.extend((10..20).map(|at| call(&format!("a_longer_name_{at}"), "sin", &["a"])));
    let (mut terminal, _folder) = open(&json!({"nodes": nodes}), &[]);
    let screen = terminal.sees("▶ a ").settled_text();
    assert!(screen.contains("▶ a  f32[4]  full(1000"), "{screen}");
}

#[test]
fn a_diff_gives_no_node_the_line_of_another_and_calls_no_reshape_the_same() {
    let graph = |view: &str, last: &[Value]| {
        let mut nodes = vec![json!({"name": "v0", "op": "placeholder"})];
        nodes.extend((1..=5).map(|at| call(&format!("v{at}"), view, &[&format!("v{}", at - 1)])));
        json!({"nodes": ([&nodes, last].concat())})
    };
    let mut placed = call("placed", "sin", &["v5"]);
    placed["stack"] = json!([{"file": "model.py", "line": 7}]);
    let graphs = [graph("view", &[]), graph("reshape", &[placed, call("unplaced", "cos", &["placed"])])];
    let (mut terminal, _folder) = open(&json!({"graphview": 1, "graphs": graphs}), &["-g", "1", "--against", "2"]);
    terminal.sees("⋮ 4 nodes with the same result").sees("# model.py:7\n+ placed");
    terminal.sees("# no source recorded\n+ unplaced");
}
