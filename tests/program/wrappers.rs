//! However a dump has reached its reader, it gives the same graphs.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{each, node, pipe, run, text};

fn graphs(input: impl AsRef<[u8]>) -> Value {
    pipe(input, &["convert"]).json()["graphs"].take()
}

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(at, line)| change(at, line) + "\n").collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn encodings_and_compression() {
    for log in [text("torch-2.16/corners.log"), text("torch-2.16/lazy.json.zst")] {
        let (first, second) = log.as_bytes().split_at(log.len() / 2);
        let utf16 =
            |mark: &str, unit: fn(u16) -> [u8; 2]| Vec::from_iter(format!("{mark}{log}").encode_utf16().flat_map(unit));
        for (name, bytes) in [
            ("CRLF", log.replace('\n', "\r\n").into_bytes()),
            ("CR", log.replace('\n', "\r").into_bytes()),
            ("BOM", format!("\u{feff}{log}").into_bytes()),
            ("UTF-16LE", utf16("\u{feff}", u16::to_le_bytes)),
            ("UTF-16BE without a mark", utf16("", u16::to_be_bytes)),
            ("UTF-16LE and half a character", [utf16("", u16::to_le_bytes), vec![b'\n']].concat()),
            ("two gzip members", [gzip(first), gzip(second)].concat()),
            ("zstd of gzip of UTF-16", zstd::encode_all(&gzip(&utf16("\u{feff}", u16::to_le_bytes))[..], 1).unwrap()),
        ] {
            assert!(graphs(bytes) == graphs(&log), "{name}");
        }
    }
}

#[test]
fn a_byte_that_is_not_utf8_and_a_windows_path() {
    let log = b"caf\xe9\ndef forward(self, x):\n    # File: C:\\Users\\J\xfcrgen\\model.py:14 in forward, code: y = x.neg()\n    y = x.neg();  x = None\n    return y\n";
    let frame = &node(&graphs(log)[0], "y")["stack"][0].clone();
    assert_eq!((&frame["file"], &frame["line"]), (&json!("C:\\Users\\J\u{fffd}rgen\\model.py"), &json!(14)));
    let path = pipe(log, &["source", "y", "--json", "--source-root", "project"]).json()["path"].take();
    assert!(path.as_str().unwrap().ends_with("project/model.py"));
}

#[test]
fn pasted_text() {
    let log = text("torch-2.16/exported.txt");
    let bar = "\r 50%|█████     | 5/10 [00:01<00:01,  3.00it/s]";
    let cells =
        json!({"cells": [{"outputs": [{"text": log.split_inclusive('\n').collect::<Vec<_>>()}]}], "nbformat": 4});
    for (name, pasted) in [
        ("a fence", format!("It fails:\n```python\n{log}```\nAny idea?")),
        ("a quote", each_line(&log, |_, line| format!("> {line}"))),
        ("no indentation", each_line(&log, |_, line| line.trim().to_owned())),
        ("collapsed spaces", each_line(&log, |_, line| line.split_whitespace().collect::<Vec<_>>().join(" "))),
        ("tabs", log.replace("    ", "\t")),
        ("no blank lines", log.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n")),
        ("colours", each_line(&log, |_, line| format!("\x1b[32m{line}\x1b[0m"))),
        ("a progress bar", each_line(&log, |at, line| format!("{}{line}", if at % 5 == 4 { bar } else { "" }))),
        ("a copied bar", each_line(&log, |at, line| format!("{}{line}", if at % 3 == 1 { &bar[1..] } else { "" }))),
        ("no-break spaces", log.replace("  ", "\u{a0} ")),
        ("a cell", format!("In [3]: print(program)\nOut[3]: {log}")),
        ("a notebook", cells.to_string()),
        (
            "Docker's JSON",
            each_line(&log, |_, line| json!({"log": format!("{line}\n"), "stream": "stdout"}).to_string()),
        ),
        ("HTML entities", log.replace('"', "&quot;").replace('<', "&lt;").replace('>', "&gt;").replace('\'', "&#39;")),
        ("escaped twice", format!("<pre>{}</pre>", log.replace('"', "&amp;quot;"))),
        (
            "syslog",
            each_line(&log, |at, line| {
                format!("{} gpu1 python[7]: {line}", if at < 9 { "Jan 31 23:59:59" } else { "Feb  1 00:00:00" })
            }),
        ),
        ("a cluster first", format!("{{\"nodes\": [\"gpu01\"]}}\n{log}")),
        ("a cluster's objects first", format!("{{\"nodes\": [{{\"name\": \"gpu01\"}}]}}\n[INFO] start\n{log}")),
        ("settings first", format!("{{\"name\": \"run\", \"args\": {{}}}}\n{log}")),
        ("a line of JSON first", format!("{{\"lr\": 0.1}}\n{log}")),
    ] {
        // Quoted code keeps whatever spaces are left in it.
        let squeezed = |dump: &str| graphs(dump).to_string().replace("  ", " ");
        assert!(squeezed(&pasted) == squeezed(&log), "{name}: {}", pipe(&pasted, &["list"]).stdout);
    }
}

#[test]
fn a_trace_whose_tabs_became_spaces_or_that_has_a_prefix() {
    let log = text("torch-2.16/corners.trace.log.zst");
    let facts = |log: &str| {
        let dump = pipe(log, &["convert"]).json();
        (dump["graphs"].clone(), each(&dump["events"], "reason"), each(&dump["events"], "line"))
    };
    assert!(facts(&log.replace('\t', "    ")) == facts(&log));
    assert!(
        facts(&each_line(&log, |at, line| format!("2026-01-02T10:{:02}:{:02}.123Z {line}", at / 60 % 60, at % 60)))
            == facts(&log)
    );
}

#[test]
fn a_stray_print_stays_as_text_and_harms_no_node() {
    let log = text("torch-2.16/readable.txt");
    let noisy = each_line(&log, |at, line| {
        format!("{}{line}", ["", "", "", "", "loss = 0.25\n", "===== epoch 2 =====\n"].get(at).unwrap_or(&""))
    });
    let ran = pipe(&noisy, &["convert"]);
    assert_eq!(ran.json()["graphs"][0]["nodes"], graphs(&log)[0]["nodes"]);
    assert_eq!(each(&ran.json()["graphs"][0]["unparsed"], "text"), ["loss = 0.25", "===== epoch 2 ====="]);
    assert_eq!((ran.status, &*ran.stderr), (0, "graphview: <stdin>:1: graph 1: 2 lines not understood, from line 5\n"));
    assert!(pipe(&noisy, &["show"]).stdout.contains("\n? loss = 0.25\n"));
}

#[test]
fn interleaved_processes_are_kept_apart_and_named() {
    let (first, second) =
        (text("torch-2.16/exported.txt"), text("torch-2.16/fx-ir.txt") + &text("torch-2.16/readable.txt"));
    let nodes = |graphs: &Value| each(graphs, "nodes");
    for (label, named) in [
        ("[rank#]:", true),
        ("#: ", true),
        ("[default#]:", true),
        ("[1,#]<stdout>:", true),
        ("(VllmWorker rank=# pid=7#) INFO 06-30 13:08:52 ", true),
        ("(Actor pid=91#) ", false),
        ("worker-#  | ", false),
    ] {
        let mut lines = [first.lines(), second.lines()];
        let turns = (0..400).filter_map(|turn| {
            Some(format!("{}{}\n", label.replace('#', &(turn % 2).to_string()), lines[turn % 2].next()?))
        });
        let mixed = graphs(turns.collect::<String>());
        let (mut found, mut expected) = (nodes(&mixed), [nodes(&graphs(&first)), nodes(&graphs(&second))].concat());
        [&mut found, &mut expected].into_iter().for_each(|graphs| graphs.sort_by_key(ToString::to_string));
        assert!(found == expected, "{label}");
        assert_eq!(
            each(&mixed, "rank")[..2],
            if named { [json!(1), json!(0)] } else { [Value::Null, Value::Null] },
            "{label}"
        );
    }
    let real = run(&["list", "--json", "torch-2.16/ranks.log.zst"]).json();
    assert_eq!(each(&real["graphs"], "rank").iter().filter(|rank| **rank == 1).count(), 8);
}

#[test]
fn line_numbers_are_no_ranks() {
    let numbered = each_line(&text("torch-2.16/readable.txt"), |at, line| format!("{}: {line}", at + 1));
    assert_eq!(graphs(numbered), graphs(text("torch-2.16/readable.txt")));
}

/// Past a few megabytes, a second thread reads ahead.
#[test]
fn a_long_log_is_read_as_its_parts_are() {
    let folder = tempfile::tempdir().unwrap();
    let (log, path) = (text("torch-2.16/train.log"), folder.path().join("long.log"));
    std::fs::write(&path, log.repeat(20) + &text("torch-2.16/colored.txt")).unwrap();
    let listed = run(&["list", "--json", path.to_str().unwrap()]).json();
    assert_eq!(each(&listed["graphs"], "nodes")[152..160], [91, 427, 178, 323, 92, 429, 180, 325]);
    assert_eq!(listed["graphs"][160]["input_line"], 20 * log.lines().count() + 1);
    assert_eq!(
        listed["graphs"][160]["nodes"],
        run(&["list", "--json", "torch-2.16/readable.txt"]).json()["graphs"][0]["nodes"]
    );
}

#[test]
fn a_graph_shown_as_a_string_is_read_unless_it_was_also_printed() {
    for log in [text("torch-2.16/fx-code.txt"), text("torch-2.16/fx-ir.txt"), text("torch-2.16/readable.txt")] {
        let quoted = format!("'{}'", log.replace('\\', "\\\\").replace('\'', "\\'").replace('\n', "\\n"));
        let cells = json!({"cells": [{"outputs": [{"data": {"text/plain": [quoted]}}]}]});
        for shown in [format!("In [3]: gm.code\nOut[3]: {quoted}\n"), cells.to_string(), format!("{log}\n{quoted}\n")] {
            assert_eq!(graphs(shown), graphs(&log));
        }
        assert_eq!(each(&graphs(&quoted[..quoted.find("return ").unwrap()]), "complete"), [false]);
    }
}

#[test]
fn json_in_a_fence() {
    let dump = text("torch-2.16/lazy.json.zst");
    assert_eq!(graphs(format!("```json\n{dump}```\n")), graphs(dump));
}

#[test]
fn json_below_comments_is_read_and_below_other_text_is_named() {
    let dump = text("torch-2.16/nodes.json.zst");
    for comment in ["// from Monday\n", "# a\n\n# b\r\n", "/* a\n b */\n"] {
        assert_eq!(graphs(format!("{comment}{dump}")), graphs(&dump));
    }
    let broken = pipe("# a\n{\"graphs\": [?", &["list"]);
    assert!(broken.stderr.contains("line 2, column 13"), "{}", broken.stderr);
    let titled = pipe(format!("From Monday:\n\n{dump}"), &["list"]);
    assert!(titled.stderr.contains("<stdin>: line 3: JSON starts here, below text"), "{}", titled.stderr);
}

#[test]
fn json_that_text_follows_is_kept_and_a_list_of_hosts_is_no_graph() {
    let ran = pipe("{\"nodes\": [{\"name\": \"x\"}]}\ndone\n", &["list", "--json"]);
    assert_eq!((ran.status, each(&ran.json()["graphs"], "nodes")), (2, vec![json!(1)]));
    assert!(ran.stderr.contains("line 2, column 1: expected a JSON object"), "{}", ran.stderr);
    assert_eq!(pipe("{\"nodes\": [\"gpu01\"]}\n", &["list"]).status, 1);
}

#[test]
fn an_entity_that_a_program_spells_stays() {
    let log = text("torch-2.16/readable.txt").replacen(", code: ", ", code: '&quot;&quot;' ", 1);
    assert!(graphs(log).to_string().contains("'&quot;&quot;'"));
}

#[test]
fn ranks_behind_a_clock_and_from_open_mpi_5() {
    let rank =
        |label: &str, name: &str| graphs(each_line(&text(name), |_, line| format!("{label}{line}")))[0]["rank"].take();
    assert_eq!(rank("[prterun-node-123@1,3]<stderr>: ", "torch-2.16/fx-ir.txt"), 3);
    assert_eq!(rank("2026-01-02 10:00:00  3: ", "torch-2.16/corners.log"), 3);
    // This may as well be a logger's line number.
    assert_eq!(rank("2026-01-02 10:00:00  3: ", "torch-2.16/fx-ir.txt"), Value::Null);
}
