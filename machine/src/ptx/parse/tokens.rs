//! Tokens, and a cursor over them.

use crate::ptx::syntax::{ParseError, Position};

/// How deep blocks, lists and expressions may nest, which bounds the parser's stack.
const MAX_DEPTH: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    Word,
    /// A directive, a type or a modifier.
    Dotted,
    Number,
    /// A string in quotes.
    Text,
    /// Punctuation, or a character that PTX has no use for.
    Mark,
    /// White space or a comment.
    Blank,
    End,
}

/// The kind and the length of the token that `text` starts with.
fn scan(text: &str) -> (Token, usize) {
    let bytes = text.as_bytes();
    let run = |start: usize, fits: fn(&u8) -> bool| {
        start + bytes[start..].iter().take_while(|byte| fits(byte)).count()
    };
    let name = |start| {
        run(start, |byte| {
            byte.is_ascii_alphanumeric() || b"_$".contains(byte)
        })
    };
    // Some tools keep the NUL that ends a PTX image.
    let is_blank = |byte: &u8| byte.is_ascii_whitespace() || *byte == 0;
    match bytes {
        [] => (Token::End, 0),
        [first, ..] if is_blank(first) => (Token::Blank, run(1, is_blank)),
        [b'/', b'/', ..] => (Token::Blank, rest_of_line(text).len()),
        [b'/', b'*', ..] => (
            Token::Blank,
            text[2..].find("*/").map_or(text.len(), |end| end + 4),
        ),
        [b'0'..=b'9', ..] => {
            let mut end = name(0);
            if bytes.get(end) == Some(&b'.') {
                end = name(end + 1);
                if matches!(bytes[end - 1..], [b'e' | b'E', b'+' | b'-', ..]) {
                    end = name(end + 1);
                }
            }
            (Token::Number, end)
        }
        [b'.', ..] if name(1) > 1 => {
            let mut end = name(1);
            while bytes[end..].starts_with(b"::") {
                end = name(end + 2);
            }
            (Token::Dotted, end)
        }
        [b'%', ..] if name(1) > 1 => (Token::Word, name(1)),
        [b'"', ..] => quoted_length(bytes).map_or((Token::Mark, 1), |length| (Token::Text, length)),
        [b'<', b'<', ..] | [b'>', b'>', ..] => (Token::Mark, 2),
        _ => match name(0) {
            0 => (Token::Mark, text.ceil_char_boundary(1)),
            end => (Token::Word, end),
        },
    }
}

fn quoted_length(bytes: &[u8]) -> Option<usize> {
    let mut end = 1;
    loop {
        match bytes.get(end)? {
            b'"' => return Some(end + 1),
            b'\n' => return None,
            b'\\' => end += 2,
            _ => end += 1,
        }
    }
}

fn rest_of_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or(text)
}

pub(super) type Parsed<T> = Result<T, ParseError>;

pub(super) struct Cursor<'a> {
    source: &'a str,
    pub token: Token,
    pub text: &'a str,
    /// Where the current token starts, and where the one before it ended.
    start: usize,
    previous_end: usize,
    line: u32,
    line_start: usize,
    depth: u32,
    /// Whether the current token stands between the comments that LLVM puts round an `asm`.
    pub in_inline_asm: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut cursor = Self {
            source,
            token: Token::Blank,
            text: "",
            start: 0,
            previous_end: 0,
            line: 1,
            line_start: 0,
            depth: 0,
            in_inline_asm: false,
        };
        cursor.advance();
        cursor
    }

    /// Steps over the current token, and gives its text.
    pub fn advance(&mut self) -> &'a str {
        self.start += self.text.len();
        self.previous_end = self.start;
        loop {
            let rest = &self.source[self.start..];
            let (token, length) = scan(rest);
            if token != Token::Blank {
                self.token = token;
                return std::mem::replace(&mut self.text, &rest[..length]);
            }
            match rest[..length].trim_end() {
                "// begin inline asm" => self.in_inline_asm = true,
                "// end inline asm" => self.in_inline_asm = false,
                _ => {}
            }
            for byte in &rest.as_bytes()[..length] {
                self.start += 1;
                if *byte == b'\n' {
                    (self.line, self.line_start) = (self.line + 1, self.start);
                }
            }
        }
    }

    pub fn position(&self) -> Position {
        Position {
            line: self.line,
            column: (self.start - self.line_start + 1) as u32,
        }
    }

    /// The comment that follows the token last stepped over, on the same line.
    pub fn trailing_comment(&self) -> &'a str {
        rest_of_line(&self.source[self.previous_end..self.start])
    }

    pub fn unexpected<T>(&self, wanted: &str) -> Parsed<T> {
        let found = match self.token {
            Token::End => "the end of the file; is it cut short?".to_owned(),
            _ => format!(
                "`{}`",
                self.text
                    .chars()
                    .take(40)
                    .flat_map(char::escape_debug)
                    .collect::<String>()
            ),
        };
        Err(self
            .position()
            .error(format!("expected {wanted}, found {found}")))
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.text == text;
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) {
            Ok(())
        } else {
            self.unexpected(&format!("`{text}`"))
        }
    }

    pub fn take(&mut self, token: Token, wanted: &str) -> Parsed<&'a str> {
        if self.token == token {
            Ok(self.advance())
        } else {
            self.unexpected(wanted)
        }
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        self.take(Token::Word, "a name")
    }

    /// Steps over everything up to and including `last`.
    pub fn skip_through(&mut self, last: &str) -> Parsed<()> {
        while self.text != last && self.token != Token::End {
            self.advance();
        }
        self.expect(last)
    }

    /// Items with commas between them, and then `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return self.unexpected(&format!("`,` or `{close}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(self
                .position()
                .error(format!("nested deeper than the limit of {MAX_DEPTH}")));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }
}
