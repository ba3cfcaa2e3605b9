//! Stages the Python hooks under which `run` starts a program, and reads what they leave behind.

mod hooks;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

pub use self::hooks::{CACHES_ARE_OFF, HookOptions};

/// A temporary folder, removed on drop, that holds the hooks and what they capture.
pub struct Capture {
    root: TempDir,
    /// `PYTHONPATH` with the hooks first.
    search_path: OsString,
}

impl Capture {
    pub fn prepare() -> Result<Self> {
        let stage = || -> Result<Self> {
            let root = tempfile::Builder::new().prefix("graphview-").tempdir()?;
            let boot = root.path().join("boot");
            hooks::write(&boot)?;
            // An empty entry would put the working folder on Python's path.
            let inherited = std::env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
            let search_path =
                std::env::join_paths([boot].into_iter().chain(inherited.iter().flat_map(std::env::split_paths)))?;
            let capture = Self { root, search_path };
            fs::create_dir(capture.folder())?;
            fs::create_dir(capture.status_folder())?;
            Ok(capture)
        };
        stage().context("cannot prepare the capture in a temporary folder; TMPDIR says where")
    }

    /// The program `argv`, with the environment that makes each of its Python processes capture.
    pub fn command(&self, argv: &[OsString], options: &HookOptions) -> Command {
        let mut command = Command::new(program(argv));
        command.args(argv.iter().skip(1));
        command.env("PYTHONPATH", &self.search_path).env("GRAPHVIEW_CAPTURE_DIR", self.folder());
        options.set_environment(&mut command);
        command
    }

    /// Where each process appends to a file of its own, in the dump format.
    pub fn folder(&self) -> PathBuf {
        self.root.path().join("capture")
    }

    fn status_folder(&self) -> PathBuf {
        self.root.path().join("status")
    }

    /// Gives up the removal, and returns [`Self::folder`].
    pub fn keep(mut self) -> PathBuf {
        self.root.disable_cleanup(true);
        self.folder()
    }

    /// What went wrong inside the hooks, each once though several processes met it.
    pub fn faults(&self) -> Vec<String> {
        let noted = fs::read(self.status_folder().join("faults")).unwrap_or_default();
        let mut faults: Vec<String> = String::from_utf8_lossy(&noted).lines().map(str::to_owned).collect();
        faults.sort();
        faults.dedup();
        faults
    }

    /// Why the program `argv` has left no graph, from how far the hooks got.
    pub fn why_nothing(&self, argv: &[OsString]) -> String {
        let reached = |marker: &str| self.status_folder().join(marker).exists();
        if let Some(fault) = self.faults().first() {
            format!("the hooks failed, so this torch may need a newer graphview ({fault})")
        } else if reached("torch") {
            "the program imported torch, but ran nothing through torch.compile or torch.export".to_owned()
        } else if let Some(option) = isolating_option(argv) {
            format!("Python's option -{option} keeps the hooks from loading")
        } else if reached("python") {
            "the program never imported torch".to_owned()
        } else {
            format!(
                "`{}` started no Python, or only with -I, -E or -S, or with a PYTHONPATH of its own",
                program(argv).display()
            )
        }
    }
}

/// The start of the message for a program that did not start.
pub fn cannot_run(argv: &[OsString]) -> String {
    let path = Path::new(program(argv));
    let name = path.display();
    if path.extension() == Some(OsStr::new("py")) {
        format!("cannot run `{name}` (try `graphview run -- python {name}`)")
    } else {
        format!("cannot run `{name}`")
    }
}

fn program(argv: &[OsString]) -> &OsStr {
    argv.first().map(OsString::as_os_str).unwrap_or_default()
}

/// The `I`, `E` or `S` among the options that directly follow `python`.
fn isolating_option(argv: &[OsString]) -> Option<char> {
    let is_python = Path::new(program(argv)).file_name()?.to_str()?.starts_with("python");
    let options = argv.iter().skip(1).map_while(|argument| argument.to_str()?.strip_prefix('-'));
    let takes_value = |letter: &char| "cmWX-".contains(*letter);
    let mut letters = options.flat_map(str::chars).take_while(|letter| !takes_value(letter));
    letters.find(|letter| is_python && "IES".contains(*letter))
}
