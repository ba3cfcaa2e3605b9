//! What the screen looks like.

use std::fs;

use vt100::Color;

use super::terminal::{NARROW, Terminal, WIDE, eventually};
use crate::support::{PROGRAM, data};

/// The colour of the first character of `text`.
pub fn colour_of(terminal: &Terminal, text: &str) -> Option<Color> {
    let screen = terminal.text();
    let (row, line) = screen.lines().enumerate().find(|(_, line)| line.contains(text))?;
    let column = line[..line.find(text)?].chars().count();
    terminal.screen(|screen| Some(screen.cell(row.try_into().ok()?, column.try_into().ok()?)?.fgcolor()))
}

#[track_caller]
fn keyword_turns(terminal: &Terminal, colour: Color) {
    eventually(
        || colour_of(terminal, "def forward") == Some(colour),
        || format!("{:?}", colour_of(terminal, "def forward")),
    );
}

#[test]
fn a_training_step_narrow_and_wide() {
    for (name, screen) in [("narrow", NARROW), ("wide", WIDE)] {
        let mut terminal = Terminal::open(screen, &["torch-2.16/train.log", "--graph", "1", "--node", "wide"]);
        insta::assert_snapshot!(
            name,
            terminal.sees("1/8").sees("watching").sees("Norm.forward").sees("q quit").settled_text()
        );
    }
}

#[test]
fn torchscript_blocks_with_a_profile() {
    let mut terminal = Terminal::open(
        WIDE,
        &["torch-2.4/ts-control.txt", "--node", "total.5", "--profile", "torch-2.4/ts-control.profile.txt"],
    );
    insta::assert_snapshot!(
        terminal.sees("watching").sees("corners.py:87").sees("57 hits 124.4 µs").sees("q quit").settled_text()
    );
}

#[test]
fn the_demo_answers_all_four_questions_anywhere() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("train.py"), "print('another program')\n").unwrap();
    let mut terminal = Terminal::start(NARROW, folder.path(), &[PROGRAM, "--demo"], &[]);
    terminal.sees("NaN is made here").sees("self.variance.sqrt()").loses("changed");
    terminal.sees("x the fault  T time  p memory  C compiles");
    terminal.keys("T").sees("slowest").keys("q").loses("slowest");
    terminal.keys("C").sees("later: compiling the backward graph").sees("train.py:48").keys("q").loses("train.py:48");
    terminal.keys("P").sees("peak");
}

#[test]
fn an_input_without_graphs_says_how_to_make_one() {
    let mut terminal = Terminal::open(WIDE, &["project/model.py"]);
    terminal
        .sees("No graphs in project/model.py: read 61 lines, 2.0 KiB.")
        .sees("TORCH_LOGS=graph_code,aot_graphs,graph_breaks,recompiles");
}

#[test]
fn the_theme_follows_the_terminals_background() {
    for (background, keyword) in [("0000/0000/0000", 176), ("ffff/ffff/eeee", 90)] {
        let mut terminal = Terminal::open(NARROW, &["torch-2.16/train.log"]);
        keyword_turns(&terminal, Color::Idx(5));
        assert!(terminal.written().contains("\x1b]11;?"));
        terminal.keys(&format!("\x1b]11;rgb:{background}\x1b\\j")).sees("▶ wide");
        keyword_turns(&terminal, Color::Idx(keyword));
    }
}

#[test]
fn a_theme_file_may_take_its_syntax_colours_from_a_tm_theme() {
    let folder = tempfile::tempdir().unwrap();
    let colours = "<?xml version=\"1.0\"?><plist version=\"1.0\"><dict><key>settings</key><array>\
        <dict><key>settings</key><dict><key>foreground</key><string>#CCCCCC</string></dict></dict>\
        <dict><key>scope</key><string>storage, keyword</string><key>settings</key>\
        <dict><key>foreground</key><string>#123456</string></dict></dict></array></dict></plist>";
    fs::write(folder.path().join("mine.tmTheme"), colours).unwrap();
    fs::write(
        folder.path().join("mine.toml"),
        "extends = \"dark\"\nsyntax = \"mine.tmTheme\"\n[styles]\nplace = \"bold 200\"\n",
    )
    .unwrap();
    let terminal = Terminal::start(
        NARROW,
        folder.path(),
        &[
            PROGRAM,
            "--source-root",
            data("").to_str().unwrap(),
            data("torch-2.16/train.log").to_str().unwrap(),
            "--theme",
            "mine.toml",
        ],
        &[("COLORTERM", "truecolor")],
    );
    keyword_turns(&terminal, Color::Rgb(0x12, 0x34, 0x56));
    assert_eq!(colour_of(&terminal, "model.py:58"), Some(Color::Idx(200)));
}

#[test]
fn text_from_a_dump_or_a_source_file_does_not_act_on_the_terminal() {
    let folder = tempfile::tempdir().unwrap();
    let evil = "\u{1b}]0;owned\u{7}\u{9b}2J\u{202e}";
    let frame = serde_json::json!({"file": "a.py", "line": 1, "function": evil});
    let node = serde_json::json!({"name": evil, "target": evil, "args": [evil], "stack": [frame], "nn_module_stack": [[evil, evil]]});
    fs::write(folder.path().join("d.json"), serde_json::json!({"name": evil, "nodes": [node]}).to_string()).unwrap();
    fs::write(folder.path().join("a.py"), format!("x = '{evil}'\n")).unwrap();
    let mut terminal = Terminal::start(WIDE, folder.path(), &[PROGRAM, "d.json"], &[]);
    terminal
        .sees("x = '\\x1b]0;owned\\x07\\x9b2J\\u202e'")
        .keys("\r")
        .sees("target \\x1b]0;owned")
        .keys("qy")
        .sees("copied")
        .keys("L")
        .sees("Log");
    assert!(!["\u{1b}]0;", "\u{9b}", "\u{202e}"].iter().any(|sequence| terminal.written().contains(sequence)));
}

#[test]
fn the_pager_is_a_line_for_the_shell() {
    let show = |pager| {
        let variables = [("PAGER", pager), ("TOOL", "sed")];
        Terminal::start(NARROW, &data(""), &[PROGRAM, "show", "torch-2.16/train.log", "-g", "3"], &variables)
    };
    for pager in [
        "MARK='paged: ' awk 'NR == 1 { print ENVIRON[\"MARK\"] $0 }'",
        "$TOOL -n '1s/^/paged: /p'",
        "exec sed -n '1s/^/paged: /p'",
        "'sed' -n 1p | sed 's/^/paged: /'",
    ] {
        assert_eq!(show(pager).sees("paged: ===== Forward graph 0 =====").status(), 0, "{pager}");
    }
    for pager in ["", "A=1 no-such-pager -R"] {
        assert_eq!(show(pager).sees("output").status(), 0, "{pager}");
    }
    assert_eq!(show("$TOOL-missing").sees("cannot run $PAGER").status(), 2);
}

#[test]
fn long_output_of_a_command_goes_through_the_pager() {
    let pager = [("PAGER", "sed -n 's/^/paged: /;1p'")];
    Terminal::start(NARROW, &data(""), &[PROGRAM, "show", "torch-2.16/train.log", "-g", "3"], &pager)
        .sees("paged: ===== Forward graph 0 =====");
    let mut short =
        Terminal::start(NARROW, &data(""), &[PROGRAM, "context", "torch-2.16/train.log", "wide", "-g", "1"], &pager);
    assert!(!short.sees("%wide").text().contains("paged"));
}
