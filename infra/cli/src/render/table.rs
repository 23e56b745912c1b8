//! Tables, cut to the width of a terminal where that is asked for.

use std::fmt::Write;

use console::Term;

use crate::output::{Paint, Tone, plain};

const GAP: &str = "  ";
/// A narrower cell would say nothing.
const NARROWEST: usize = 8;

#[derive(Clone, Copy)]
pub struct Screen {
    pub rows: usize,
    pub columns: usize,
}

impl Screen {
    /// `None` for a pipe or a file.
    pub fn of_stdout() -> Option<Self> {
        let (rows, columns) = Term::stdout().size_checked()?;
        Some(Self { rows: rows.into(), columns: columns.into() })
    }
}

pub fn row<const N: usize>(cells: [&dyn ToString; N]) -> Vec<String> {
    cells.map(|cell| cell.to_string()).into()
}

/// Columns as wide as their widest cell. The first row is the heading.
pub fn table(rows: &[Vec<String>], paint: Paint) -> String {
    fitted(rows, None, paint)
}

/// The same, with the widest columns cut until no row wraps.
pub fn fitted(rows: &[Vec<String>], screen: Option<Screen>, paint: Paint) -> String {
    let cells: Vec<Vec<_>> =
        rows.iter().map(|row| row.iter().map(|cell| plain(cell)).collect()).collect();
    let width = |column: usize| {
        cells.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let mut widths: Vec<_> = (0..).map_while(width).collect();
    let gaps = GAP.len() * widths.len().saturating_sub(1);
    while screen.is_some_and(|screen| widths.iter().sum::<usize>() + gaps > screen.columns) {
        match widths.iter_mut().max().filter(|widest| **widest > NARROWEST) {
            Some(widest) => *widest -= 1,
            None => break,
        }
    }
    let mut text = String::new();
    for (index, row) in cells.iter().enumerate() {
        let line = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{:width$}", shortened(cell, *width)));
        let line = line.collect::<Vec<_>>().join(GAP).trim_end().to_owned();
        let _ =
            writeln!(text, "{}", if index == 0 { paint.tone(Tone::Strong, line) } else { line });
    }
    text
}

/// Cuts out the middle, since generated names differ at their ends.
fn shortened(cell: &str, width: usize) -> String {
    let characters: Vec<_> = cell.chars().collect();
    if characters.len() <= width {
        return cell.to_owned();
    }
    let (start, end) = (width / 2, characters.len() - (width - 1) / 2);
    characters[..start].iter().chain(&['…']).chain(&characters[end..]).collect()
}
