//! A progress bar in the log pane.

use std::fs;

use super::terminal::Terminal;

#[test]
fn a_bar_keeps_moving_and_does_not_hide_the_traceback_behind_it() {
    let bar = |step: usize| format!("\r{:3}%|█████     | {step}/4000 [00:01<00:02, 9.50it/s, loss=0.312]", step / 40);
    for script in ["$GV run -- sh train", "sh train | $GV"] {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        write("first", &String::from_iter((0..=1000).map(bar)));
        write("rest", &String::from_iter((1001..=2000).map(bar)));
        let wait = "while [ ! -e go ] && [ -e train ]; do sleep 0.02; done";
        write("train", &format!("cat first; {wait}; cat rest; printf 'Traceback (most recent call last):\\nOops\\n'"));

        let mut terminal = Terminal::shell(folder.path(), script);
        terminal.sees("25%|█████ | 1000/4000");
        write("go", "");
        terminal.sees("2000/4000 [00:01<00:02, 9.50it/s, loss=0.312]\nTraceback (most recent call last):\nOops");
    }
}
