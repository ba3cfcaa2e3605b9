//! However the viewer ends, the terminal is as it was.

use super::terminal::{NARROW, Terminal};
use crate::support::{PROGRAM, data};

fn opened() -> Terminal {
    let mut terminal = Terminal::open(NARROW, &["torch-2.16/train.log"]);
    assert!(terminal.sees("▶ x bf16[2,8,32]").screen(vt100::Screen::alternate_screen));
    terminal
}

#[test]
fn after_quit() {
    for key in ["q", "\x03"] {
        assert_eq!(opened().keys(key).is_restored().status(), 0);
    }
}

#[test]
fn after_a_signal() {
    for (signal, status) in [("TERM", 143), ("HUP", 129), ("INT", 130)] {
        assert_eq!(opened().signal(signal).is_restored().status(), status);
    }
}

#[test]
#[cfg(debug_assertions)]
fn after_a_panic_whose_message_stays_readable() {
    let mut terminal = Terminal::start(NARROW, &data(""), &[PROGRAM, "--demo"], &[("GRAPHVIEW_TEST_PANIC", "1")]);
    assert_eq!(terminal.sees("q quit").keys("j").is_restored().sees("a panic on request").status(), 2);
}

#[test]
fn while_suspended_and_it_comes_back() {
    let mut terminal = opened();
    terminal.keys("j").sees("▶ wide").keys("\x1a").is_restored();
    // A signal that comes before the program has stopped is lost, so it is repeated.
    let screen = std::cell::RefCell::new(&mut terminal);
    super::terminal::eventually(
        || screen.borrow_mut().signal("CONT").text().contains("▶ wide"),
        || screen.borrow().text(),
    );
    assert_eq!(terminal.keys("j").sees("▶ pow_1").keys("q").is_restored().status(), 0);
}

#[test]
fn an_error_before_the_screen_leaves_it_alone() {
    let mut terminal = Terminal::open(NARROW, &["--theme", "drak", "--demo"]);
    assert_eq!(terminal.sees("no theme `drak`").sees("dark?").is_restored().status(), 2);
}
