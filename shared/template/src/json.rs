//! Builds the tree from JSON. `serde_json` reports no positions and respells numbers, so it reads
//! only the escapes in strings.

use crate::{
    Error, Kind, Map, Node, Position,
    limits::{self, Budget},
    scalar,
};

pub(crate) fn parse(text: &str) -> Result<Node, Error> {
    let mut reader = Reader { rest: text, line: 1, column: 1, budget: Budget::default() };
    reader.skip_space();
    let root = reader.value(reader.position(), 0)?;
    reader.skip_space();
    if reader.rest.is_empty() { Ok(root) } else { Err(reader.expected("the end of the file")) }
}

struct Reader<'text> {
    rest: &'text str,
    line: usize,
    column: usize,
    budget: Budget,
}

impl<'text> Reader<'text> {
    fn position(&self) -> Position {
        Position::new(self.line, self.column)
    }

    fn expected(&self, what: &str) -> Error {
        let column = self.column;
        let message = format!(
            "this is not valid JSON (expected {what} in column {column}); check the commas, quotes and brackets"
        );
        Error::syntax(self.position(), message)
    }

    /// Takes bytes that hold no line break.
    fn take(&mut self, length: usize) -> &'text str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        self.column += taken.chars().count();
        taken
    }

    fn skip_space(&mut self) {
        let mut length = 0;
        for byte in self.rest.bytes() {
            match byte {
                b'\n' => (self.line, self.column) = (self.line + 1, 1),
                b' ' | b'\t' | b'\r' => self.column += 1,
                _ => break,
            }
            length += 1;
        }
        self.rest = &self.rest[length..];
    }

    /// Takes `mark` and the space around it, if it comes next.
    fn eat(&mut self, mark: u8) -> bool {
        self.skip_space();
        let found = self.rest.as_bytes().first() == Some(&mark);
        if found {
            self.take(1);
            self.skip_space();
        }
        found
    }

    fn value(&mut self, at: Position, depth: usize) -> Result<Node, Error> {
        self.budget.spend(1, 0, at)?;
        let kind = match self.rest.as_bytes().first() {
            Some(b'{') => Kind::Map(self.map(depth + 1)?),
            Some(b'[') => Kind::List(self.list(depth + 1)?),
            Some(b'"') => Kind::String(self.string()?),
            _ => self.word()?,
        };
        Ok(Node::new(kind, at))
    }

    fn map(&mut self, depth: usize) -> Result<Map, Error> {
        limits::check_depth(depth, self.position())?;
        self.take(1);
        let mut entries = Map::new();
        while !self.eat(b'}') {
            if !entries.is_empty() && !self.eat(b',') {
                return Err(self.expected("`,` or `}`"));
            }
            let key_at = self.position();
            if !self.rest.starts_with('"') {
                return Err(self.expected("a key in double quotes"));
            }
            let key = self.string()?;
            if let Some(first) = entries.get(&key) {
                return Err(Error::duplicate_key(&key, first.at, key_at));
            }
            if !self.eat(b':') {
                return Err(self.expected("`:`"));
            }
            entries.insert(key, self.value(key_at, depth)?);
        }
        entries.shrink_to_fit();
        Ok(entries)
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Node>, Error> {
        limits::check_depth(depth, self.position())?;
        self.take(1);
        let mut items = Vec::new();
        while !self.eat(b']') {
            if !items.is_empty() && !self.eat(b',') {
                return Err(self.expected("`,` or `]`"));
            }
            items.push(self.value(self.position(), depth)?);
        }
        items.shrink_to_fit();
        Ok(items)
    }

    fn string(&mut self) -> Result<String, Error> {
        let bytes = self.rest.as_bytes();
        let mut end = 1;
        let mut has_escapes = false;
        loop {
            match bytes.get(end) {
                Some(b'"') => break,
                Some(b'\\') => (has_escapes, end) = (true, end + 2),
                Some(0x20..) => end += 1,
                _ => {
                    return Err(self.expected("a string that closes on its line, with no raw tab,"));
                }
            }
        }
        let text = if has_escapes {
            serde_json::from_str(&self.rest[..=end])
                .map_err(|_| self.expected("a string with valid `\\` escapes"))?
        } else {
            self.rest[1..end].to_owned()
        };
        self.take(end + 1);
        Ok(text)
    }

    fn word(&mut self) -> Result<Kind, Error> {
        let in_word =
            |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.');
        let length = self.rest.bytes().take_while(in_word).count();
        let kind = match &self.rest[..length] {
            "null" => Kind::Null,
            "true" => Kind::Bool(true),
            "false" => Kind::Bool(false),
            number if scalar::is_json_number(number) => Kind::Number(number.to_owned()),
            _ => return Err(self.expected("a value")),
        };
        self.take(length);
        Ok(kind)
    }
}
