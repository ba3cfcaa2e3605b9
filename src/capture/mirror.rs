//! Keeps the output file up to date while the program runs, so that even KILL loses less than a second.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};

use super::journals::Journals;
use crate::parse::json::VERSION;
use crate::save::Destination;
use crate::text::shown_path;

const INTERVAL: Duration = Duration::from_millis(200);

/// Appends the journals' lines to a file until it is dropped.
pub struct Mirror {
    stop: Sender<()>,
    thread: Option<JoinHandle<Appender>>,
}

impl Mirror {
    /// An older file is emptied at once, so that it never stands in for this run. `warn` gets the first failure.
    pub(super) fn start(folder: PathBuf, destination: Destination, warn: impl FnOnce(String) + Send + 'static) -> Self {
        let (stop, stopped) = channel();
        let journals = Journals::in_folder(folder);
        let mut appender = Appender { journals, destination, file: None, size: 0, unwritten: Vec::new() };
        let thread = std::thread::spawn(move || {
            let mut warn = Some(warn);
            let mut is_running = true;
            loop {
                if let Err(error) = appender.catch_up()
                    && let Some(warn) = warn.take()
                {
                    warn(format!("{error:#}"));
                }
                if !is_running {
                    break appender;
                }
                is_running = stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout);
            }
        });
        Self { stop, thread: Some(thread) }
    }

    /// Appends the last lines, and says whether the file has some that the journals have lost.
    pub fn finish(&mut self) -> bool {
        let _ = self.stop.send(());
        let appender = self.thread.take().and_then(|thread| thread.join().ok());
        appender.is_some_and(|appender| appender.journals.were_deleted && appender.file.is_some())
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.finish();
    }
}

struct Appender {
    journals: Journals,
    destination: Destination,
    file: Option<File>,
    /// How much of the file is whole lines.
    size: u64,
    /// Lines that wait, since a full disk may have room later.
    unwritten: Vec<u8>,
}

impl Appender {
    fn catch_up(&mut self) -> Result<()> {
        match (&self.file, self.destination.exists()) {
            (None, true) => self.create()?,
            (Some(deleted), false) => self.file = Some(self.restore(deleted)?),
            _ => {}
        }
        // While writing fails, new lines stay in the journals and take no memory.
        self.append()?;
        self.journals.join_new_lines(&mut self.unwritten).context("cannot read the capture")?;
        self.append()
    }

    fn create(&mut self) -> Result<()> {
        let first_line = format!("{{\"graphview\":{VERSION}}}\n");
        self.file = Some(self.destination.write(|out| Ok(out.write_all(first_line.as_bytes())?))?);
        self.size = first_line.len() as u64;
        Ok(())
    }

    /// Many programs delete their folder of results and make it anew.
    fn restore(&self, mut deleted: &File) -> Result<File> {
        self.destination.write(|out| {
            deleted.rewind()?;
            io::copy(&mut deleted.take(self.size), out)?;
            Ok(())
        })
    }

    fn append(&mut self) -> Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        if self.file.is_none() {
            self.create()?;
        }
        let Some(file) = &mut self.file else { return Ok(()) };
        let written = file.write_all(&self.unwritten).and_then(|()| file.sync_data());
        if written.is_ok() {
            self.size += std::mem::take(&mut self.unwritten).len() as u64;
        } else {
            let _ = file.set_len(self.size);
            let _ = file.seek(SeekFrom::Start(self.size));
        }
        written.with_context(|| format!("cannot write {}", shown_path(self.destination.name())))
    }
}
