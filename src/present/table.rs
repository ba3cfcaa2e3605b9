//! Rows of cells in columns.

use crate::style::{Role, Styled};

/// A longer cell pushes its own row along.
pub const WIDEST_COLUMN: usize = 72;

/// Lines up `rows` under `titles`. The columns in `numbers` are flush right.
pub fn table(titles: &[&str], numbers: std::ops::Range<usize>, rows: Vec<Vec<Styled>>) -> Vec<Styled> {
    let head = titles.iter().map(|title| Styled::new(Role::Dim, title)).collect();
    let rows: Vec<Vec<Styled>> = std::iter::once(head).chain(rows).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0).min(WIDEST_COLUMN);
    let widths: Vec<usize> = (0..titles.len()).map(widest).collect();
    let line = |row: &Vec<Styled>| {
        row.iter().zip(&widths).enumerate().fold(Styled::default(), |line, (column, (cell, &width))| {
            let before = if numbers.contains(&column) { width.saturating_sub(cell.width()) } else { 0 };
            line.and(&Styled::default().padded(before).and(cell).padded(width)).with(Role::Plain, "  ")
        })
    };
    rows.iter().map(line).collect()
}
