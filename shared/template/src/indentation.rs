//! Indents the lines that continue a `[...]`, a `{...}` or a quoted scalar.
//!
//! YAML asks for them to be indented past their key, and our scanner insists. The parsers that
//! AWS's tools use do not, so templates often leave pasted JSON or a closing bracket further left.
//! Space at the start of such a line means nothing, so adding some changes no value.

use std::collections::HashMap;

use crate::limits::MAX_BYTES;

pub(crate) struct Indented {
    pub text: String,
    /// How many spaces were added, by line number.
    pub added: HashMap<usize, usize>,
}

/// `None` if no line needs it, or if the result would be too large.
pub(crate) fn indent_continuations(text: &str) -> Option<Indented> {
    let mut scanner = Scanner { bytes: text.as_bytes(), at: 0, parent: 0, values: Vec::new() };
    while scanner.at < text.len() && scanner.line().is_some() {}

    let mut values = scanner.values.into_iter().peekable();
    let mut indented = Indented { text: String::new(), added: HashMap::new() };
    let mut offset = 0;
    for (index, line) in text.split_inclusive('\n').enumerate() {
        while values.next_if(|value| value.end <= offset).is_some() {}
        let around = values.peek().filter(|value| value.start < offset);
        let missing = around
            .map_or(0, |value| value.indentation.saturating_sub(leading_spaces(line.as_bytes())));
        if missing > 0 && !line.trim().is_empty() {
            indented.text.push_str(&" ".repeat(missing));
            indented.added.insert(index + 1, missing);
        }
        indented.text.push_str(line);
        offset += line.len();
        if indented.text.len() > 2 * MAX_BYTES {
            return None;
        }
    }
    (!indented.added.is_empty()).then_some(indented)
}

/// A value in brackets or quotes.
struct Enclosed {
    start: usize,
    end: usize,
    indentation: usize,
}

/// Knows just enough YAML to tell a bracket or a quote that opens a value from one that is text.
/// Its methods give `None` when the text ends.
struct Scanner<'text> {
    bytes: &'text [u8],
    at: usize,
    /// The least indentation of what belongs to the latest key or dash.
    parent: usize,
    values: Vec<Enclosed>,
}

impl Scanner<'_> {
    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    fn is_indicator(&self, mark: u8) -> bool {
        self.peek() == Some(mark) && self.bytes.get(self.at + 1).is_none_or(u8::is_ascii_whitespace)
    }

    fn is_comment(&self) -> bool {
        self.peek() == Some(b'#')
            && self.bytes[..self.at].last().is_none_or(u8::is_ascii_whitespace)
    }

    fn skip_while(&mut self, is_skipped: impl Fn(u8) -> bool) {
        while self.peek().is_some_and(&is_skipped) {
            self.at += 1;
        }
    }

    fn skip_line(&mut self) {
        self.skip_while(|byte| byte != b'\n');
        self.at += 1;
    }

    /// One line in block style, with those that continue its value.
    fn line(&mut self) -> Option<()> {
        let line_start = self.at;
        // Where the current node starts, its tag and anchor included.
        let mut node_start = None;
        loop {
            self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\r'));
            let start = *node_start.get_or_insert(self.at);
            match self.peek()? {
                b'\n' | b'#' => break,
                mark @ (b'-' | b'?' | b':') if self.is_indicator(mark) => {
                    (self.parent, node_start) = (start - line_start + 1, None);
                    self.at += 1;
                }
                b'-' if self.at == line_start && self.bytes[self.at..].starts_with(b"---") => break,
                b'!' | b'&' => self.skip_while(|byte| !byte.is_ascii_whitespace()),
                b'[' | b'{' | b'"' | b'\'' => {
                    let start = self.at;
                    self.enclosed()?;
                    self.values.push(Enclosed { start, end: self.at, indentation: self.parent });
                }
                _ if self.plain_key() => {}
                _ => return self.rest_of_scalar(),
            }
        }
        self.skip_line();
        Some(())
    }

    /// Moves to the colon, if this is a key.
    fn plain_key(&mut self) -> bool {
        while self.peek().is_some_and(|byte| byte != b'\n')
            && !self.is_comment()
            && !self.is_indicator(b':')
        {
            self.at += 1;
        }
        self.is_indicator(b':')
    }

    /// A plain or block scalar takes every following line that is indented past its key.
    fn rest_of_scalar(&mut self) -> Option<()> {
        loop {
            self.skip_line();
            let line = self.bytes.get(self.at..)?;
            let spaces = leading_spaces(line);
            if spaces < self.parent && !matches!(line.get(spaces)?, b'\n' | b'\r') {
                return Some(());
            }
        }
    }

    fn enclosed(&mut self) -> Option<()> {
        let mut depth = 0_usize;
        let mut in_plain_scalar = false;
        loop {
            match self.peek()? {
                quote @ (b'"' | b'\'') if !in_plain_scalar => self.move_to_closing(quote)?,
                b'[' | b'{' => (depth, in_plain_scalar) = (depth + 1, false),
                b']' | b'}' => (depth, in_plain_scalar) = (depth.checked_sub(1)?, false),
                b',' => in_plain_scalar = false,
                b':' => in_plain_scalar &= !self.is_indicator(b':'),
                b'#' if self.is_comment() => self.skip_while(|byte| byte != b'\n'),
                b'!' | b'&' if !in_plain_scalar => {
                    self.skip_while(|byte| {
                        !byte.is_ascii_whitespace() && !b",[]{}".contains(&byte)
                    });
                    continue;
                }
                byte => in_plain_scalar |= !byte.is_ascii_whitespace(),
            }
            self.at += 1;
            if depth == 0 {
                return Some(());
            }
        }
    }

    /// A doubled `'` needs no care: it reads as two scalars side by side.
    fn move_to_closing(&mut self, quote: u8) -> Option<()> {
        self.at += 1;
        while self.peek()? != quote {
            self.at += if quote == b'"' && self.peek() == Some(b'\\') { 2 } else { 1 };
        }
        Some(())
    }
}

fn leading_spaces(line: &[u8]) -> usize {
    line.iter().take_while(|byte| **byte == b' ').count()
}
