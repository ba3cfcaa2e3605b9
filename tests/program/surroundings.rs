//! Trouble that is not the input's: permissions, the temporary folder, and the limit on open files.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::{PROGRAM, Ran, bytes, command, each, finish, run};
use crate::viewer::terminal::{NARROW, Terminal};
use crate::wrappers::gzip;

/// The command line that runs the program so that permissions hold for it, even as root.
fn unprivileged<'a>(args: &[&'a str]) -> Vec<&'a str> {
    let is_root = rustix::process::geteuid().is_root();
    let launcher: &[&str] = if is_root { &["setpriv", "--bounding-set=-all", "--inh-caps=-all"] } else { &[] };
    [launcher, &[PROGRAM], args].concat()
}

fn run_unprivileged(home: &Path, args: &[&str]) -> Ran {
    let argv = unprivileged(args);
    let mut command = Command::new(argv[0]);
    finish(command.args(&argv[1..]).env("HOME", home).env_remove("XDG_CONFIG_HOME").env_remove("GRAPHVIEW_CONFIG"), "")
}

#[test]
fn an_unreadable_subfolder_is_named_and_an_unreadable_home_is_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    let (locked, readable) = (folder.path().join("locked"), folder.path().join("a.log"));
    fs::write(&readable, bytes("torch-2.16/fx-ir.txt")).unwrap();
    fs::create_dir(&locked).unwrap();
    fs::set_permissions(&locked, Permissions::from_mode(0o000)).unwrap();
    let of_folder = run_unprivileged(folder.path(), &["list", "--json", folder.path().to_str().unwrap()]);
    let of_home = run_unprivileged(&locked, &["list", readable.to_str().unwrap()]);
    fs::set_permissions(&locked, Permissions::from_mode(0o700)).unwrap();

    assert!(of_folder.stderr.contains("locked: Permission denied"), "{}", of_folder.stderr);
    assert_eq!((of_folder.status, each(&of_folder.json()["graphs"], "number")), (2, vec![1.into()]));
    assert_eq!((of_home.status, &*of_home.stderr), (0, ""));
}

#[test]
fn the_viewer_says_that_a_folder_is_unreadable() {
    let folder = tempfile::tempdir().unwrap();
    let locked = folder.path().join("locked");
    fs::create_dir(&locked).unwrap();
    fs::set_permissions(&locked, Permissions::from_mode(0o000)).unwrap();
    let mut terminal = Terminal::start(NARROW, folder.path(), &unprivileged(&["locked"]), &[]);
    terminal.sees("locked: Permission denied");
    fs::set_permissions(&locked, Permissions::from_mode(0o700)).unwrap();
    terminal.loses("Permission denied");
}

#[test]
fn a_missing_temporary_folder_is_named() {
    for input in ["-", "torch-2.16/ranks.log.zst"] {
        let ran = finish(command(&["list", input]).env("TMPDIR", "/no/such/folder"), "");
        assert!(ran.stderr.contains("cannot make a temporary file in /no/such/folder"), "{}", ran.stderr);
        assert!(ran.status == 2 && ran.stderr.contains("set TMPDIR"));
    }
}

#[test]
fn a_folder_may_have_more_files_than_can_be_open() {
    let folder = tempfile::tempdir().unwrap();
    for rank in 0..400 {
        let log = format!("graph():\n    %x{rank} : [num_users=1] = placeholder[target=x]\n    return x{rank}\n");
        let own = folder.path().join(format!("rank_{rank}"));
        fs::create_dir(&own).unwrap();
        fs::write(own.join("log"), if rank % 2 == 0 { log.into_bytes() } else { gzip(log.as_bytes()) }).unwrap();
    }
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -n 128 && exec \"$@\"", "sh", PROGRAM, "convert"]).arg(folder.path());
    let ran = finish(limited.env("RAYON_NUM_THREADS", "4"), "");
    let inputs = each(&ran.json()["graphs"], "nodes").into_iter().map(|nodes| nodes[0]["name"].clone());
    assert_eq!(Vec::from_iter(inputs), Vec::from_iter((0..400).map(|rank| format!("x{rank}"))), "{}", ran.stderr);
}

#[test]
fn a_newline_in_an_inputs_name_is_spelled_out() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    fs::write(path("broken\nfile"), "{\"graphs\": [?").unwrap();
    fs::write(path("empty\nfile"), "").unwrap();
    fs::write(path("cut\nfile"), &bytes("torch-2.16/fx-ir.txt")[..400]).unwrap();
    for name in ["missing", "broken", "empty", "cut"] {
        let ran = run(&["show", &path(&format!("{name}\nfile"))]);
        assert!(ran.stderr.contains(&format!("{name}\\nfile")) && !ran.stderr.contains("\nfile"), "{}", ran.stderr);
    }
    for flag in ["--profile", "--source-root"] {
        let ran = run(&["show", "torch-2.16/fx-ir.txt", flag, &path("missing\nfile")]);
        assert!(ran.stderr.contains("missing\\nfile"), "{}", ran.stderr);
    }
}
