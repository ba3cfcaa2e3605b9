//! A compile on screen: its guards beside their lines, its artifacts, and its sizes in a node's details.

use super::terminal::{NARROW, Terminal, WIDE};
use crate::support::text;

const TRACE: &str = "compiles/serve-2.16.trace.log.zst";

#[test]
fn a_compile_is_picked_from_the_table_and_a_guard_leads_to_its_line() {
    let mut terminal = Terminal::open(NARROW, &[TRACE]);
    terminal
        .sees("/18 dynamo 0/0")
        .loses("scanning")
        .keys("C")
        .sees("7 compiles took 6.3 s")
        .keys("jj\r")
        .sees("compile 0/2 of forward");
    terminal.keys("/5 <= L\r").sees("serve.py:15 · Encoder.forward");
    terminal.keys("/linear.py\r").sees("return F.linear").keys("g");
    terminal.keys("/type_id(L['self'],\r").sees("serve.py:12 · ").keys("\r").sees("dynamo 0/2").sees("▶ y ");
}

#[test]
fn a_compile_is_selected_in_the_sidebar_and_an_artifact_opens() {
    let mut terminal = Terminal::open(WIDE, &[TRACE]);
    terminal.sees("/18 dynamo 0/0").loses("scanning").click("1/0").sees("s27 is L['x'].size()[1], fixed to 6");
    terminal.keys("\r/fw_metadata\r\r").sees("ViewAndMutationMeta(").keys("q").loses("ViewAndMutationMeta(");
}

#[test]
fn a_nodes_details_say_what_its_symbol_is() {
    let mut terminal = Terminal::open(WIDE, &[TRACE, "--graph", "0/2:dynamo", "--node", "y"]);
    terminal
        .sees("▶ y ")
        .loses("scanning")
        .keys("\r")
        .sees("s77 is L['x'].size()[0], 7 when compiled, at least 5 serve.py:12");
}

#[test]
fn a_log_of_guards_alone_opens_on_its_first_compile() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let whole = text("compiles/serve-2.16.log.zst");
    std::fs::write(&log, whole.split_inclusive('\n').filter(|line| line.contains("[__guards]")).collect::<String>())
        .unwrap();
    Terminal::open(WIDE, &[log.path().to_str().unwrap()]).sees("compile 0/0").sees("Guards: 51");
}

#[test]
fn a_narrow_screen_keeps_the_failed_guards_in_sight() {
    let mut terminal = Terminal::open(NARROW, &[TRACE]);
    terminal.sees("/18 dynamo 0/0").loses("scanning").keys("C").sees("expected 2, actual 3").loses("guards");
}
