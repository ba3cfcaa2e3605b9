//! A pseudo-terminal with the real program in it.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::support::{PROGRAM, data};

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub const NARROW: (u16, u16) = (80, 24);
pub const WIDE: (u16, u16) = (150, 36);

struct Seen {
    parser: vt100::Parser,
    bytes: Vec<u8>,
    /// How many of the bytes the parser has had.
    shown: usize,
}

impl Seen {
    /// Holds a frame back until it is whole, as a terminal with synchronized output does.
    fn take(&mut self, more: &[u8]) {
        self.bytes.extend_from_slice(more);
        let waiting = &self.bytes[self.shown..];
        let last = |mark: &[u8]| waiting.windows(mark.len()).rposition(|window| window == mark);
        let ready = last(b"\x1b[?2026h").filter(|&begin| last(b"\x1b[?2026l") < Some(begin)).unwrap_or(waiting.len());
        self.parser.process(&waiting[..ready]);
        self.shown += ready;
    }
}

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    seen: Arc<Mutex<Seen>>,
    first_modes: String,
}

fn size((cols, rows): (u16, u16)) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool, describe: impl Fn() -> String) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "{}", describe());
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Terminal {
    /// The viewer, in `tests/data`.
    pub fn open(screen: (u16, u16), args: &[&str]) -> Self {
        Self::start(screen, &data(""), &[&[PROGRAM], args].concat(), &[])
    }

    /// A shell script, in which `$GV` is the program and `$DATA` the test data.
    pub fn shell(folder: &Path, script: &str) -> Self {
        Self::start(NARROW, folder, &["/bin/sh", "-c", script], &[])
    }

    pub fn start(screen: (u16, u16), folder: &Path, argv: &[&str], variables: &[(&str, &str)]) -> Self {
        let pair = native_pty_system().openpty(size(screen)).unwrap();
        let first_modes = modes(&*pair.master);
        let mut command = CommandBuilder::from_argv(argv.iter().map(Into::into).collect());
        command.env_clear();
        command.cwd(folder);
        command.env("DATA", data(""));
        for (name, value) in
            [("TERM", "xterm-256color"), ("PATH", "/usr/bin:/bin"), ("GV", PROGRAM)].iter().chain(variables)
        {
            command.env(name, value);
        }
        let child = pair.slave.spawn_command(command).unwrap();
        let parser = vt100::Parser::new(screen.1.try_into().unwrap(), screen.0.try_into().unwrap(), 0);
        let seen = Arc::new(Mutex::new(Seen { parser, bytes: Vec::new(), shown: 0 }));
        let (mut output, sink) = (pair.master.try_clone_reader().unwrap(), seen.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 14];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                sink.lock().unwrap().take(&buffer[..count]);
            }
        });
        Self { keyboard: pair.master.take_writer().unwrap(), master: pair.master, child, seen, first_modes }
    }

    pub fn screen<T>(&self, read: impl FnOnce(&vt100::Screen) -> T) -> T {
        read(self.seen.lock().unwrap().parser.screen())
    }

    pub fn text(&self) -> String {
        self.screen(|screen| {
            screen.rows(0, screen.size().1.into()).map(|row| format!("{}\n", row.trim_end())).collect()
        })
    }

    /// The screen once no thread of the program has work left, since the panes fill in one after another.
    pub fn settled_text(&self) -> String {
        const QUIET_LOOKS: usize = 10;
        let threads = format!("/proc/{}/task", self.child.process_id().unwrap());
        let is_busy = || {
            let mut threads = std::fs::read_dir(&threads).into_iter().flatten().flatten();
            threads
                .any(|thread| std::fs::read_to_string(thread.path().join("stat")).is_ok_and(|it| !it.contains(") S ")))
        };
        let (mut last, mut quiet_looks) = (String::new(), 0);
        let is_settled = || {
            let text = self.text();
            quiet_looks = if text == last && !is_busy() { quiet_looks + 1 } else { 0 };
            last = text;
            quiet_looks == QUIET_LOOKS
        };
        eventually(is_settled, || format!("never settled:\n{}", self.text()));
        last
    }

    /// Everything that the program has written, escape sequences and all.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().bytes).into_owned()
    }

    /// Waits for `text`, in which a run of spaces stands for any.
    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        eventually(
            || squeezed(&self.text()).contains(&squeezed(text)),
            || format!("never saw {text:?} in\n{}", self.text()),
        );
        self
    }

    #[track_caller]
    pub fn loses(&mut self, text: &str) -> &mut Self {
        eventually(
            || !squeezed(&self.text()).contains(&squeezed(text)),
            || format!("still sees {text:?} in\n{}", self.text()),
        );
        self
    }

    /// Types once the header shows no scan, since a key acts on what is known by then.
    pub fn keys(&mut self, keys: &str) -> &mut Self {
        let is_scanning = || self.text().lines().next().is_some_and(|header| header.contains("scanning"));
        eventually(|| !is_scanning(), || format!("the scan never ended:\n{}", self.text()));
        self.keyboard.write_all(keys.as_bytes()).and_then(|()| self.keyboard.flush()).unwrap();
        self
    }

    /// Clicks on the first character of `text`.
    pub fn click(&mut self, text: &str) -> &mut Self {
        let screen = self.sees(text).text();
        let (row, line) = screen.lines().enumerate().find(|(_, line)| line.contains(text)).unwrap();
        let column = line[..line.find(text).unwrap()].chars().count();
        self.keys(&format!("\x1b[<0;{0};{1}M\x1b[<0;{0};{1}m", column + 1, row + 1))
    }

    pub fn resize(&mut self, screen: (u16, u16)) -> &mut Self {
        self.seen
            .lock()
            .unwrap()
            .parser
            .screen_mut()
            .set_size(screen.1.try_into().unwrap(), screen.0.try_into().unwrap());
        self.master.resize(size(screen)).unwrap();
        self
    }

    pub fn signal(&mut self, name: &str) -> &mut Self {
        let script = format!("kill -{name} {}", self.child.process_id().unwrap());
        assert!(std::process::Command::new("/bin/sh").args(["-c", &script]).status().unwrap().success());
        self
    }

    #[track_caller]
    pub fn status(&mut self) -> u32 {
        let (child, seen) = (&mut self.child, &self.seen);
        eventually(
            || child.try_wait().unwrap().is_some(),
            || format!("still running:\n{}", seen.lock().unwrap().parser.screen().contents()),
        );
        child.wait().unwrap().exit_code()
    }

    /// Waits until the terminal is as the program found it.
    #[track_caller]
    pub fn is_restored(&mut self) -> &mut Self {
        let plain = |screen: &vt100::Screen| {
            !screen.alternate_screen()
                && !screen.hide_cursor()
                && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
        };
        eventually(
            || self.screen(plain) && modes(&*self.master) == self.first_modes,
            || format!("not restored:\n{}", self.text()),
        );
        self
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = self.child.kill();
        }
    }
}

fn modes(master: &dyn MasterPty) -> String {
    let modes = master.get_termios().unwrap();
    format!("{:?} {:?} {:?}", modes.input_flags, modes.output_flags, modes.local_flags)
}

fn squeezed(text: &str) -> String {
    text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// A small printed graph whose calls have these names.
pub fn graph(title: &str, names: &[&str]) -> String {
    let mut text =
        format!(" ===== {title} =====\nclass GraphModule(torch.nn.Module):\n    def forward(self, x: \"f32[2]\"):\n");
    let mut last = "x";
    for name in names {
        text += &format!("        {name}: \"f32[2]\" = torch.neg({last});  {last} = None\n");
        last = name;
    }
    text + &format!("        return ({last},)\n")
}
