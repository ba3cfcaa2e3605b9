//! Graphs with lines missing or repeated inside them, and the mark on all that is worked out from those.

use serde_json::{Value, json};

use crate::support::{Ran, each, pipe, text};

const TRAIN: &str = "torch-2.16/train.log";

/// As `sed FIRST,LASTd` leaves it.
fn without_lines(text: &str, first: usize, last: usize) -> String {
    let lines = (1..).zip(text.split_inclusive('\n'));
    lines.filter(|(number, _)| !(first..=last).contains(number)).map(|(_, line)| line).collect()
}

/// The log, with 20 lines lost from the middle of the graph with this number.
pub fn train_log_damaged_in(graph: usize) -> String {
    let log = text(TRAIN);
    let listed = pipe(&log, &["list", "--json"]).json();
    let start = listed["graphs"][graph - 1]["input_line"].as_u64().unwrap() as usize;
    without_lines(&log, start + 60, start + 80)
}

fn ask(input: &str, command: &str) -> Ran {
    pipe(input, &Vec::from_iter(command.split(' ')))
}

/// What `list` and `convert` each say of the graphs.
fn completeness(input: &str) -> [Vec<Value>; 2] {
    ["list --json", "convert"].map(|command| each(&ask(input, command).json()["graphs"], "complete"))
}

#[test]
fn a_lost_or_repeated_line_is_noticed_in_each_format() {
    for (name, marker) in [
        ("torch-2.16/fx-code.txt", "mul = "),
        ("torch-2.16/readable.txt", "rsqrt: "),
        ("torch-2.16/fx-ir.txt", "%mul : "),
        ("torch-2.16/fx-tabular.txt", "function mul"),
        ("prints/ts-no-inputs.txt", "%side : "),
        ("prints/onnx-ir.txt", "::Gemm("),
        ("prints/code-no-free.txt", "mul = "),
    ] {
        let print = text(name);
        let line = print.split_inclusive('\n').find(|line| line.contains(marker)).unwrap_or_else(|| panic!("{name}"));
        assert_eq!(completeness(&print), [[true], [true]], "{name}");
        assert_eq!(completeness(&print.replacen(line, &line.repeat(2), 1)), [[false], [false]], "{name}");
        if !name.contains("no-free") {
            assert_eq!(completeness(&print.replacen(line, "", 1)), [[false], [false]], "{name}");
        }
    }
}

#[test]
fn a_lost_line_of_json_is_noticed_and_a_converted_dump_stays_damaged() {
    let dump = ask(&text("torch-2.16/fx-ir.txt"), "convert").stdout;
    assert_eq!(completeness(&without_lines(&dump, 8, 8)), [[false], [false]]);
    let converted = ask(&train_log_damaged_in(3), "convert -g 3").stdout;
    assert!(ask(&converted, "list").stdout.ends_with("  damaged\n"));
}

#[test]
fn the_scan_alone_notices_it_in_a_large_log() {
    let log = train_log_damaged_in(3) + &"step 1: loss 0.5\n".repeat(300_000);
    assert_eq!(each(&ask(&log, "list --json").json()["graphs"], "complete")[..4], [true, true, false, true]);
}

#[test]
fn a_word_in_the_print_of_an_object_is_no_lost_node() {
    let with =
        |argument: &str| format!("def forward(self, x):\n    y = torch.f(x, {argument});  x = None\n    return y\n");
    for constant in ["[Partial(sum)]", "<function relu at 0x7f>", "[2*s0, u1]", "'gone'", "-inf", "Ellipsis"] {
        assert_eq!(completeness(&with(constant)), [[true], [true]], "{constant}");
    }
    for lost in ["gone", "[x, gone]", "slice(None, gone, None)", "bias = gone"] {
        assert_eq!(completeness(&with(lost)), [[false], [false]], "{lost}");
    }
}

#[test]
fn each_answer_that_draws_on_a_damaged_graph_says_so() {
    let cases: [(usize, &[&str]); 3] = [
        (1, &["modules", "modules --first", "modules -g 3", "find - module:attn", "source - wide", "trace - wide"]),
        (
            3,
            &[
                "modules",
                "modules --saved",
                "find - is:saved",
                "find - op:mm --by op",
                "trace - wide",
                "source - model.py:14",
            ],
        ),
        (4, &["modules", "modules --saved -g 3", "find - is:saved -g 3"]),
    ];
    for (graph, commands) in cases {
        let log = train_log_damaged_in(graph);
        for command in commands {
            let ran = ask(&log, command);
            assert!(ran.stdout.contains(&format!("graph {graph} is damaged")), "{command}: {}", ran.stdout);
            let told = ran.stderr.matches(&format!("graph {graph}: damaged (lines lost or repeated)")).count();
            assert_eq!(told, 1, "{command}: {}", ran.stderr);
            let answer = ask(&log, &format!("{command} --json")).json();
            assert_eq!((&answer["complete"], &answer["incomplete"]), (&json!(false), &json!([graph])), "{command}");
        }
    }
}

#[test]
fn damage_that_only_a_parse_finds_marks_the_modules_of_later_stages() {
    let log = text(TRAIN);
    let line = log.split_inclusive('\n').find(|line| line.contains(" wide: ")).unwrap();
    // The scan follows only the names that a line frees.
    let log = log.replacen(line, &line.replacen(".float()", ".add(gone)", 1), 1);
    assert_eq!(ask(&log, "modules -g 3 --json").json()["incomplete"], json!([1]));
}

#[test]
fn an_answer_from_whole_graphs_has_no_mark() {
    let log = train_log_damaged_in(3);
    for command in ["show", "find - cast:f32 -g 1", "modules -g 0/1", "source - wide", "context - wide"] {
        let ran = ask(&log, command);
        assert!(ran.status == 0 && !(ran.stdout + &ran.stderr).contains("damaged"), "{command}");
    }
}

#[test]
fn the_print_of_a_damaged_graph_says_so() {
    let log = train_log_damaged_in(3);
    assert!(ask(&log, "show -g 3").stdout.ends_with("(damaged)\n"));
    assert!(ask(&log, "show -g 3 --format dot").stdout.contains("forward 0/0, damaged"));
    assert!(ask(&log, "context - primals_1 -g 3").stderr.contains("graph 3: damaged"));
    assert!(ask(&log, "context - missing -g 3").stderr.contains("no node `missing` in graph 3; graph 3 is damaged"));
    assert!(ask(&train_log_damaged_in(4), "show -g 3 -m saved").stdout.contains("graph 4 is damaged"));
}

#[test]
fn no_node_of_a_damaged_graph_is_dead() {
    let ran = ask(&without_lines(&text(TRAIN), 730, 800), "find - is:dead -g 3");
    assert_eq!((ran.status, &*ran.stdout), (1, ""));
    assert!(ran.stderr.contains("no match in graph 3; graph 3 is damaged"), "{}", ran.stderr);
}

#[test]
fn a_cut_off_graph_is_named_as_the_reason_for_no_saved_tensors() {
    let log = text(TRAIN);
    let listed = pipe(&log, &["list", "--json"]).json();
    let backward = listed["graphs"][3]["input_line"].as_u64().unwrap() as usize;
    let ran = ask(&without_lines(&log, backward - 20, backward - 2), "modules --saved --json");
    assert!(ran.stderr.contains("graph 3 is cut off, and no longer says what is saved"), "{}", ran.stderr);
    assert_eq!((ran.status, &ran.json()["incomplete"]), (1, &json!([3])));
}
