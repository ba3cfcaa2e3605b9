//! Rows of cells in columns.

use crate::style::{Role, Styled};

/// A longer cell pushes its own row along.
pub const WIDEST_COLUMN: usize = 72;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Align {
    Left,
    Right,
}

#[derive(Default)]
pub struct Table {
    headings: Vec<Styled>,
    aligns: Vec<Align>,
    rows: Vec<Vec<Styled>>,
}

impl Table {
    /// Adds a column of text.
    #[must_use]
    pub fn text(self, heading: &str) -> Self {
        self.column(heading, Align::Left)
    }

    /// Adds a column of figures, flush right, for each heading.
    #[must_use]
    pub fn figures<'a>(self, headings: impl IntoIterator<Item = &'a str>) -> Self {
        headings.into_iter().fold(self, |table, heading| table.column(heading, Align::Right))
    }

    fn column(mut self, heading: &str, align: Align) -> Self {
        self.headings.push(Styled::new(Role::Dim, heading));
        self.aligns.push(align);
        self
    }

    /// Adds a row, with a cell for each column.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Styled>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// Leaves out the column with this heading.
    pub fn remove(&mut self, heading: &str) {
        let Some(column) = self.headings.iter().position(|other| other.text() == heading) else { return };
        self.headings.remove(column);
        self.aligns.remove(column);
        for row in self.rows.iter_mut().filter(|row| column < row.len()) {
            row.remove(column);
        }
    }

    /// The headings, and then a line for each row.
    pub fn lines(&self) -> Vec<Styled> {
        let all = || std::iter::once(&self.headings).chain(&self.rows);
        let widest = |column: usize| all().filter_map(|row| row.get(column)).map(Styled::width).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.headings.len()).map(|column| widest(column).min(WIDEST_COLUMN)).collect();
        all().map(|row| self.line(row, &widths)).collect()
    }

    fn line(&self, cells: &[Styled], widths: &[usize]) -> Styled {
        let mut line = Styled::default();
        for ((cell, &width), align) in cells.iter().zip(widths).zip(&self.aligns) {
            line.append(&match align {
                Align::Left => cell.clone().padded(width),
                Align::Right => flush_right(cell, width),
            });
            line.push(Role::Plain, "  ");
        }
        line
    }
}

pub fn flush_right(cell: &Styled, width: usize) -> Styled {
    Styled::default().padded(width.saturating_sub(cell.width())).and(cell)
}
