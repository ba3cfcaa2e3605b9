use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail};

use super::{Outcome, Session, convert, list, tell};
use crate::capture::{self, CACHES_ARE_OFF, Capture, HookOptions};
use crate::os::{self, Signal};
use crate::store::{self, Input, Store};
use crate::text::counted;

/// Run a Python program unchanged, and capture its graphs with full stacks, modules and lineage
///
/// The viewer opens on the graphs as the program compiles them. When standard output is no terminal, the program's
/// output goes to standard error, and what `list` prints follows it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  graphview run -- python train.py
  graphview run -o run.json -- torchrun --nproc-per-node 2 train.py")]
pub struct Args {
    /// Only save the graphs, to FILE. COMMAND keeps the terminal, so pdb works, and gives the exit status
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub hooks: HookOptions,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

pub fn run(args: &Args, session: &mut Session) -> Result<Outcome> {
    if let Some(path) = &args.output {
        check_writable(path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let capture = Capture::prepare()?;
    let status = supervise(args, &capture)?;
    let store = crate::compile::Workspace::new(session.locator.clone(), Default::default())
        .with(store::read_all(&[Input::Path(capture.folder())], |_| ())?);
    store.problems().for_each(|problem| tell(&problem));
    capture.faults().iter().for_each(|fault| tell(&format!("the capture may be incomplete: {fault}")));
    if store.graph_count() == 0 && store.events().all(|id| store.event(id).1.event.origin.compile_id.is_none()) {
        tell(&format!("no graph was captured: {}", capture.why_nothing(&args.command)));
    }
    match &args.output {
        Some(path) => save(&store, capture, path).map(|()| Outcome::Status(status)),
        None => list::print(&store, session).map(|listed| if status == 0 { listed } else { Outcome::Status(status) }),
    }
}

/// A run may take hours, so what would keep it from being saved has to show first.
fn check_writable(path: &Path) -> Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if path == Path::new("-") {
        bail!("standard output belongs to the program; name a file");
    } else if target.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        bail!("it is a folder");
    } else if target.is_file() || !target.exists() {
        let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty());
        tempfile::tempfile_in(folder.unwrap_or(Path::new(".")))?;
    }
    Ok(())
}

/// Runs the program to its end, and returns the status that a shell would report.
fn supervise(args: &Args, capture: &Capture) -> Result<u8> {
    let mut command = capture.command(&args.command, &args.hooks);
    if args.output.is_none() {
        command.stdout(io::stderr());
    }
    let mut child = command.spawn().with_context(|| capture::cannot_run(&args.command))?;
    // Only now, so that the program inherits any signal that was ignored, as under nohup.
    let is_running = outlive(&child)?;
    if !args.hooks.keep_caches {
        tell(CACHES_ARE_OFF);
    }
    let status = child.wait()?;
    is_running.store(false, Ordering::Relaxed);
    Ok(os::exit_code(status))
}

/// Leaves it to `child` how to take a signal, so that this process is still there to save what was captured.
/// The flag that it returns is to be cleared once the child's id may be another process's.
fn outlive(child: &Child) -> Result<Arc<AtomicBool>> {
    const SIGTERM_STATUS: u8 = 128 + 15;
    let is_running = Arc::new(AtomicBool::new(true));
    let (process, is_there) = (child.id(), is_running.clone());
    os::on_signals(move |signal| match signal {
        Signal::Terminate(SIGTERM_STATUS) if is_there.load(Ordering::Relaxed) => os::terminate(process),
        Signal::Suspend => os::stop(),
        // Ctrl-C and a hangup reach the whole job by themselves.
        Signal::Interrupt | Signal::Terminate(_) | Signal::Resume => {}
    })?;
    Ok(is_running)
}

fn save(store: &Store, capture: Capture, path: &Path) -> Result<()> {
    if store.is_empty() {
        tell(&format!("{} was not written", path.display()));
        return Ok(());
    }
    if let Err(error) = convert::save(store, &Vec::from_iter(store.graph_ids()), None, path) {
        bail!("{error:#}; what was captured is kept in {}", capture.keep().display());
    }
    let (graphs, events) = (counted(store.graph_count(), "graph"), counted(store.events().count(), "event"));
    tell(&format!("saved {graphs} and {events} to {}", path.display()));
    Ok(())
}
