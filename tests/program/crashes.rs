//! Tracebacks through generated code. Each recording of `crash.py` fails in `index_select`, on line 10.

use serde_json::json;

use crate::support::{each, pipe, run, text};
use crate::trace::step;

#[test]
fn a_capture_states_the_node() {
    for (name, line, graph, node) in [
        ("crashes/eager.jsonl", "<eval_with_key>.1:8", 1, "picked"),
        ("crashes/eager-torch-2.4.jsonl", "File \"<eval_with_key>.1\", line 8, in forward", 1, "picked"),
        ("crashes/aot_eager.jsonl", "<eval_with_key>.1 from /a/proxy_tensor.py:2028 in wrapped:10", 2, "index_select"),
    ] {
        let traced = run(&["trace", name, line, "--json"]).json();
        assert_eq!(step(&traced, graph), json!([[node], true]));
        assert_eq!(each(&traced["sources"], "line"), [10]);
        let listed = run(&["list", name]).stdout;
        assert!(listed.contains(&format!("in node {node} of graph {graph}, from ")), "{listed}");
    }
}

#[test]
fn a_capture_knows_which_lines_run_no_node() {
    for (line, status, message) in [
        ("<eval_with_key>.1:2", 1, "runs no node"),
        ("<eval_with_key>.7:8", 1, "did you mean <eval_with_key>.1?"),
        ("<eval_with_key>.1", 2, "lacks a line number"),
    ] {
        let ran = run(&["trace", "crashes/eager.jsonl", line]);
        assert!(ran.status == status && ran.stderr.contains(message), "{}", ran.stderr);
    }
}

#[test]
fn a_log_that_quotes_nothing_gives_candidates() {
    for (name, line, graph, likeliest) in [
        ("crashes/eager.log", "<eval_with_key>.1:8", 1, "picked"),
        ("crashes/eager-torch-2.4.log", "<eval_with_key>.1:8", 1, "picked"),
        ("crashes/aot_eager.log", "<eval_with_key>.1:10", 2, "index_select"),
    ] {
        let ran = run(&["trace", name, line, "--json"]);
        let found = step(&ran.json(), graph);
        assert_eq!((&found[0][0], &found[1]), (&json!(likeliest), &json!(false)));
        assert!(ran.stderr.contains("graphview run"));
        let listed = run(&["list", name]).stdout;
        assert!(listed.contains(&format!("perhaps in {likeliest}, ")) && listed.contains("graphview run"), "{listed}");
    }
}

#[test]
fn the_interpreter_names_the_node() {
    assert!(run(&["list", "crashes/interpreter.log"]).stdout.contains("in node picked of graph 1"));
}

/// The log as Python 3.13 prints it, with the generated line.
fn quoting(code: &str) -> String {
    text("crashes/aot_eager.log").replace("line 10, in forward\n", &format!("line 10, in forward\n    {code}\n"))
}

#[test]
fn quoted_code_ties_the_frame_unless_it_is_another_graphs() {
    let log = quoting("index_select = torch.ops.aten.index_select.default(mul, 0, arg1_1);  mul = arg1_1 = None");
    let traced = pipe(&log, &["trace", "-", "<eval_with_key>.1:10", "--json"]).json();
    assert_eq!(step(&traced, 2), json!([["index_select"], true]));

    let other = quoting("index_select = torch.ops.aten.index_select.default(relu, 0, arg1_1)");
    assert!(!pipe(&other, &["list"]).stdout.contains(" of graph "));
    assert_eq!(pipe(&other, &["trace", "-", "<eval_with_key>.1:10"]).status, 1);
}

#[test]
fn a_crash_in_a_kernel_gives_the_kernels_nodes() {
    let traceback = format!(
        "Traceback (most recent call last):\n  File \"/tmp/torchinductor_user/aa/c{}.py\", line 9, in call\n    \
         cpp_fused__unsafe_view_gelu_5(buf21, buf22)\nRuntimeError: index out of bounds\n",
        "a".repeat(51)
    );
    let listed = pipe(text("torch-2.16/inductor.trace.log.zst") + &traceback, &["list"]).stdout;
    assert!(listed.contains("perhaps in view_15, ") && listed.contains(" of graph 9"), "{listed}");
}
