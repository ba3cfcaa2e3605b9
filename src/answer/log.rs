//! Pages through a log's own lines, with each graph and document folded into one row.

use std::ops::Range;
use std::sync::Arc;

use crate::index::{Block, IndexedFile};
use crate::input::Content;
use crate::text::{clean_line, lossy};

const READ: usize = 8 << 10;

pub enum LogRow {
    /// Up to its first few thousand bytes.
    Line(String),
    Folded(Block),
}

#[derive(Clone)]
pub struct Log {
    pub content: Arc<Content>,
    /// Absent for a program's output that is not scanned for graphs.
    pub index: Option<Arc<IndexedFile>>,
}

impl Log {
    fn block_at(&self, offset: u64) -> Option<(Block, Range<u64>)> {
        self.index.as_ref()?.catalog.block_at(offset)
    }

    fn read(&self, offset: u64, len: usize) -> Vec<u8> {
        self.content.read(offset, len).unwrap_or_default()
    }

    /// The row that starts at `offset`, and where the next one does.
    pub fn row(&self, offset: u64) -> Option<(LogRow, u64)> {
        if let Some((block, run)) = self.block_at(offset) {
            return Some((LogRow::Folded(block), run.end));
        }
        let (mut piece, mut end) = (self.read(offset, READ), offset);
        let shown = piece.split(|&b| b == b'\n').next().filter(|_| !piece.is_empty())?;
        let row = LogRow::Line(lossy(&clean_line(shown)).into_owned());
        while !piece.is_empty() {
            if let Some(newline) = memchr::memchr(b'\n', &piece) {
                return Some((row, end + newline as u64 + 1));
            }
            end += piece.len() as u64;
            piece = self.read(end, 32 * READ);
        }
        Some((row, end))
    }

    /// Where the row that holds the byte at `offset` starts.
    pub fn row_start(&self, offset: u64) -> u64 {
        if let Some((_, run)) = self.block_at(offset) {
            return run.start;
        }
        let mut end = offset;
        while end > 0 {
            let start = end.saturating_sub(READ as u64);
            if let Some(newline) = memchr::memrchr(b'\n', &self.read(start, (end - start) as usize)) {
                return start + newline as u64 + 1;
            }
            end = start;
        }
        0
    }

    /// The start of the row that is `rows` after the one at `offset`, or before it, as far as there are rows.
    pub fn moved(&self, mut offset: u64, rows: isize) -> u64 {
        let len = self.content.len();
        for _ in 0..rows.unsigned_abs() {
            let next = if rows < 0 {
                offset.checked_sub(1).map(|last| self.row_start(last))
            } else {
                self.row(offset).map(|(_, next)| next)
            };
            let Some(next) = next.filter(|&next| next < len) else { break };
            offset = next;
        }
        offset
    }

    /// The nearest row after the one at `from`, or before it, that holds `word`. It gives up once `stop` says so.
    pub fn find(&self, word: &str, from: u64, forward: bool, stop: impl Fn() -> bool) -> Option<u64> {
        const WINDOW: u64 = 1 << 20;
        let word = word.to_ascii_lowercase().into_bytes();
        let mut at = if forward { self.row(from)?.1 } else { from };
        while !stop() && !word.is_empty() {
            let window = if forward { at..at + WINDOW } else { at.saturating_sub(WINDOW)..at };
            let text =
                self.read(window.start, (window.end - window.start) as usize + word.len() - 1).to_ascii_lowercase();
            let hits = memchr::memmem::find_iter(&text, &word).map(|hit| window.start + hit as u64);
            let mut visible = hits.filter(|&hit| self.block_at(hit).is_none());
            if let Some(hit) = if forward { visible.next() } else { visible.last() } {
                return Some(self.row_start(hit));
            }
            at = if forward {
                Some(window.end).filter(|_| !text.is_empty())
            } else {
                Some(window.start).filter(|&start| start > 0)
            }?;
        }
        None
    }
}
