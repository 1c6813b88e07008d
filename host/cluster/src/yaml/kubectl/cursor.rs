//! A position in YAML text, and the characters that separate its tokens.

/// The text has no NUL, so a zero byte stands for its end.
pub struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
    pub line_start: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, line_start: 0 }
    }

    pub fn byte(&self) -> u8 {
        self.ahead(0)
    }

    pub fn ahead(&self, distance: usize) -> u8 {
        self.text.as_bytes().get(self.at + distance).copied().unwrap_or(0)
    }

    /// The column in bytes, counted from 0. Only ASCII can stand before a token whose column matters.
    pub fn column(&self) -> usize {
        self.at - self.line_start
    }

    /// The length of the line break at `distance`, or 0. YAML 1.1 also breaks lines at U+0085, U+2028 and U+2029.
    pub fn break_length(&self, distance: usize) -> usize {
        match self.text.as_bytes().get(self.at + distance..).unwrap_or_default() {
            // kubectl removes one carriage return from the end of each line before it parses.
            [b'\r', b'\r', b'\n', ..] | [0xe2, 0x80, 0xa8 | 0xa9, ..] => 3,
            [b'\r', b'\n', ..] | [0xc2, 0x85, ..] => 2,
            [b'\n' | b'\r', ..] => 1,
            _ => 0,
        }
    }

    /// Whether a space, a tab, a line break or the end is at `distance`.
    pub fn is_gap(&self, distance: usize) -> bool {
        matches!(self.ahead(distance), b' ' | b'\t' | 0) || self.break_length(distance) > 0
    }

    pub fn is_blank(&self) -> bool {
        matches!(self.byte(), b' ' | b'\t')
    }

    /// Whether `---` or `...` is here as a document marker.
    pub fn is_marker(&self) -> bool {
        self.column() == 0
            && matches!(self.text.as_bytes()[self.at..], [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..])
            && self.is_gap(3)
    }

    /// Steps over `byte` if it comes next.
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.byte() == byte;
        self.at += usize::from(found);
        found
    }

    /// Steps over a line break, and returns what it means in a string.
    pub fn eat_break(&mut self) -> Option<&'a str> {
        let length = self.break_length(0);
        if length == 0 {
            return None;
        }
        let meaning = if self.byte() == 0xe2 { &self.text[self.at..self.at + length] } else { "\n" };
        self.at += length;
        self.line_start = self.at;
        Some(meaning)
    }

    pub fn skip_while(&mut self, accepts: impl Fn(u8) -> bool) {
        let rest = &self.text.as_bytes()[self.at..];
        self.at += rest.iter().position(|byte| !accepts(*byte)).unwrap_or(rest.len());
    }

    /// Steps over the ASCII characters that `accepts` takes, and returns them.
    pub fn take_while(&mut self, accepts: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.skip_while(accepts);
        &self.text[start..self.at]
    }

    pub fn skip_blanks(&mut self) {
        self.skip_while(|byte| byte == b' ' || byte == b'\t');
    }

    /// Steps to the line's break, and returns the text before it.
    pub fn rest_of_line(&mut self) -> &'a str {
        let start = self.at;
        loop {
            self.skip_while(|byte| !matches!(byte, b'\n' | b'\r' | 0xc2 | 0xe2));
            if self.byte() == 0 || self.break_length(0) > 0 {
                return &self.text[start..self.at];
            }
            self.at += 1;
        }
    }

    pub fn skip_comment(&mut self) {
        if self.byte() == b'#' {
            self.rest_of_line();
        }
    }
}
