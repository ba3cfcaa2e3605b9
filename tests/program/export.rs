//! `show --format`, `--module` and `--around`.

use serde_json::json;

use crate::support::{each, pipe, run};

const TRAIN: &str = "torch-2.16/train.log";
const DUMP: &str = "torch-2.16/dump.json.zst";

fn shown(args: &[&str]) -> Vec<serde_json::Value> {
    each(&run(&[&["show", "--json"], args].concat()).json()["graphs"][0]["nodes"], "name")
}

#[test]
fn around_follows_the_data_both_ways() {
    assert_eq!(shown(&[TRAIN, "--around", "mean", "--steps", "1"]), ["pow_1", "mean", "add"]);
    assert_eq!(shown(&[TRAIN, "--around", "mean"]), ["wide", "pow_1", "mean", "add", "scale"]);
    assert_eq!(run(&["show", TRAIN, "--steps", "1"]).status, 2);
}

#[test]
fn module_takes_the_modules_inside_it_too() {
    let calls = |path| shown(&[DUMP, "--module", path]).into_iter().filter(|name| !name.to_string().contains("l_self"));
    assert_eq!(calls("layers.0.mlp").collect::<Vec<_>>(), ["input_1", "input_2", "input_3"]);
    assert_eq!(calls("layers.*.mlp").count(), 6);
    let ran = run(&["show", DUMP, "--module", "layers.0.atn"]);
    assert!(ran.status == 1 && ran.stderr.contains("did you mean layers.0.attn"), "{}", ran.stderr);
}

#[test]
fn dot_has_a_box_for_each_node_and_an_arrow_for_each_input() {
    let dot = run(&["show", TRAIN, "--around", "mean", "--steps", "1", "--format", "dot"]).stdout;
    assert!(dot.contains(r#"n24 [label="mean\npow_1.mean(-1, keepdim=True)\nf32[2,8,1]\nmodel.py:15", penwidth=3];"#));
    let arrows: Vec<&str> = dot.lines().filter(|line| line.contains("->")).map(str::trim).collect();
    assert_eq!(arrows, ["n23 -> n24;", "n24 -> n25;"]);
}

#[test]
fn a_module_is_drawn_with_what_it_reads_from_outside() {
    let mermaid = run(&["show", DUMP, "--module", "layers.0.mlp.1", "--format", "mermaid"]).stdout;
    assert!(mermaid.starts_with("flowchart TD\n") && mermaid.contains("[\"layers.0.mlp.1  GELU\"]"), "{mermaid}");
    assert!(mermaid.lines().any(|line| line.contains("[\"input_1<br/>") && line.ends_with(":::outside")), "{mermaid}");
    assert_eq!(mermaid.matches("-->").count(), 1);
}

#[test]
fn hostile_names_stay_inside_their_labels() {
    let dump = json!({"graphview": 1, "graphs": [{"name": "g\"\n}", "nodes": [
        {"name": "a\"]; x -> y; \\", "op": "placeholder"},
        {"name": "<b>&lt;`end`#\u{1b}[2J", "op": "placeholder"},
    ]}]});
    let drawn = |format| pipe(dump.to_string(), &["show", "-", "--format", format]).stdout;
    let (dot, mermaid) = (drawn("dot"), drawn("mermaid"));
    assert!(dot.contains(r#"label="g\"\\n} (fx)""#) && dot.contains(r#"label="a\"]; x -> y; \\\ninput""#), "{dot}");
    assert!(dot.contains(r"<b>&amp;lt;`end`#\\x1b[2J"), "{dot}");
    assert!(mermaid.contains(r#"n0("a#34;]#59; x -#62; y#59; #92;<br/>input")"#), "{mermaid}");
    assert!(mermaid.contains("#60;b#62;#38;lt#59;#96;end#96;#35;#92;x1b[2J"), "{mermaid}");
}

#[test]
fn mermaid_gets_no_underscore_that_it_would_read_as_emphasis() {
    let dump = json!({"nodes": [{"name": "__a_b__", "op": "placeholder"}]});
    let chart = pipe(dump.to_string(), &["show", "-", "--format", "mermaid"]).stdout;
    assert!(chart.contains("n0(\"#95;#95;a_b#95;#95;<br/>"), "{chart}");
}

#[test]
fn labels_are_shortened_to_what_mermaid_reads() {
    let drawn = |count: usize| {
        let node =
            |at| json!({"name": format!("node_{at}"), "op": "call_function", "target": "f", "args": ["*".repeat(50)]});
        pipe(json!({"nodes": Vec::from_iter((0..count).map(node))}).to_string(), &["show", "-", "--format", "mermaid"])
    };
    let (small, large, huge) = (drawn(100), drawn(400), drawn(4000));
    assert!(small.stderr.is_empty() && small.stdout.contains("node_99<br/>f("), "{}", small.stdout);
    assert!(large.stdout.len() <= 50_000 && large.stdout.contains("n399[\"node_399\"]"));
    assert!(large.stderr.contains("at most 50,000 characters, so the labels are shortened"), "{}", large.stderr);
    assert!(huge.stderr.contains("at most 50,000 characters; --module"), "{}", huge.stderr);
}
