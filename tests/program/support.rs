//! Runs the built program from `tests/data`, where the recorded `/home/user/project/…` is found as `project/…`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_graphview");

pub fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

/// A recorded dump's bytes, unpacked if it is kept compressed.
pub fn bytes(name: &str) -> Vec<u8> {
    let stored = std::fs::read(data(name)).unwrap();
    if name.ends_with(".zst") { zstd::decode_all(&stored[..]).unwrap() } else { stored }
}

pub fn text(name: &str) -> String {
    String::from_utf8(bytes(name)).unwrap()
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }
}

/// The program, untouched by this machine's settings.
pub fn command(args: &[&str]) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(args).current_dir(data("")).env_clear().env("PATH", "/usr/bin:/bin");
    // Coverage tools find their output through this.
    command.envs(std::env::vars().filter(|(name, _)| name == "LLVM_PROFILE_FILE"));
    command
}

pub fn finish(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
    std::thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let ran = Ran { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) };
    assert!(!ran.stderr.contains("panicked at"), "{}", ran.stderr);
    ran
}

pub fn run(args: &[&str]) -> Ran {
    pipe("", args)
}

/// Runs the program with `input` on its standard input.
pub fn pipe(input: impl AsRef<[u8]>, args: &[&str]) -> Ran {
    finish(&mut command(args), input)
}

/// The `key` of each item of a JSON list.
pub fn each(list: &Value, key: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

/// The node called `name` in a graph of the dump format.
#[track_caller]
pub fn node<'a>(graph: &'a Value, name: &str) -> &'a Value {
    let found = graph["nodes"].as_array().unwrap().iter().find(|node| node["name"] == name);
    found.unwrap_or_else(|| panic!("no node {name} in {:?}", each(&graph["nodes"], "name")))
}
