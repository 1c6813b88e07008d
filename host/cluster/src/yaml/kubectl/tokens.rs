//! Splits YAML text into tokens.
//!
//! JSON has no key that is a map or a list. So a key is one token, with its anchor, its tag and its colon, and the
//! parser never looks further ahead than one token.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::cursor::Cursor;
use super::scalar::Tag;
use super::{Result, fault, strings};

/// The most characters from the start of a key to its colon.
const MAX_KEY_LENGTH: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A [`Node`] with its colon.
    Key,
    /// A [`Node`] with no colon. If it has no content, its anchor and tag belong to what follows.
    Value,
    /// A [`Node`] that is a `|` or `>` scalar.
    Block,
    Dash,
    /// The `?` before an explicit key.
    Question,
    /// A colon that is not part of a [`Kind::Key`].
    Colon,
    Comma,
    OpenList,
    CloseList,
    OpenMap,
    CloseMap,
    DocumentStart,
    DocumentEnd,
    Directive,
    End,
}

#[derive(Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    pub offset: usize,
    pub column: usize,
}

#[derive(Default)]
pub struct Node<'a> {
    pub anchor: Option<&'a str>,
    pub tag: Option<Tag>,
    pub content: Content<'a>,
}

#[derive(Default)]
pub enum Content<'a> {
    #[default]
    Empty,
    Plain(Cow<'a, str>),
    /// A quoted or block scalar, which is text unless it has a tag.
    Quoted(Cow<'a, str>),
    Alias(&'a str),
}

impl<'a> Node<'a> {
    /// Adds the next part of the same node.
    pub fn extend(&mut self, next: Self, offset: usize) -> Result<()> {
        if self.anchor.is_some() && next.anchor.is_some() || self.tag.is_some() && next.tag.is_some() {
            return fault(offset, "a value can have only one anchor and one tag");
        }
        self.anchor = self.anchor.or(next.anchor);
        self.tag = self.tag.or(next.tag);
        self.content = next.content;
        Ok(())
    }
}

pub struct Tokens<'a> {
    cursor: Cursor<'a>,
    peeked: Option<Token>,
    /// The node of the peeked token.
    node: Node<'a>,
    open_brackets: usize,
    /// Whether a key, or an entry of a block list, may start at the cursor.
    entry_may_start: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { cursor: Cursor::new(text), peeked: None, node: Node::default(), open_brackets: 0, entry_may_start: true }
    }

    /// The next token. A scalar goes on in the following lines that reach `min_column`.
    pub fn peek(&mut self, min_column: usize) -> Result<Token> {
        if let Some(token) = self.peeked {
            return Ok(token);
        }
        self.skip_gap();
        let offset = self.cursor.at;
        let column = self.cursor.column();
        let token = Token { kind: self.read(min_column)?, offset, column };
        self.peeked = Some(token);
        Ok(token)
    }

    /// Steps over the peeked token.
    pub fn advance(&mut self) {
        self.peeked = None;
    }

    /// Steps over the peeked token, and returns its node.
    pub fn take_node(&mut self) -> Node<'a> {
        self.advance();
        std::mem::take(&mut self.node)
    }

    fn in_brackets(&self) -> bool {
        self.open_brackets > 0
    }

    fn skip_gap(&mut self) {
        loop {
            if self.in_brackets() || !self.entry_may_start {
                self.cursor.skip_blanks();
            } else {
                self.cursor.skip_while(|byte| byte == b' ');
            }
            self.cursor.skip_comment();
            if self.cursor.eat_break().is_none() {
                return;
            }
            self.entry_may_start |= !self.in_brackets();
        }
    }

    fn read(&mut self, min_column: usize) -> Result<Kind> {
        let byte = self.cursor.byte();
        let kind = match byte {
            0 => return Ok(Kind::End),
            b'%' if self.cursor.column() == 0 => return self.directive(),
            b'-' | b'.' if self.cursor.is_marker() => {
                self.cursor.at += 3;
                self.entry_may_start = false;
                return Ok(if byte == b'-' { Kind::DocumentStart } else { Kind::DocumentEnd });
            }
            b'|' | b'>' if !self.in_brackets() => {
                let content = Content::Quoted(strings::block(&mut self.cursor, min_column)?.into());
                self.node = Node { content, ..Node::default() };
                self.entry_may_start = true;
                return Ok(Kind::Block);
            }
            b'[' => Kind::OpenList,
            b']' => Kind::CloseList,
            b'{' => Kind::OpenMap,
            b'}' => Kind::CloseMap,
            b',' => Kind::Comma,
            b'-' if self.cursor.is_gap(1) => Kind::Dash,
            b'?' if self.is_indicator() => Kind::Question,
            b':' if self.is_indicator() => Kind::Colon,
            _ => return self.key_or_value(min_column),
        };
        self.punctuation(kind)?;
        Ok(kind)
    }

    /// Whether the `?` or `:` at the cursor is punctuation, and not the start of a scalar.
    fn is_indicator(&self) -> bool {
        self.in_brackets() || self.cursor.is_gap(1)
    }

    fn punctuation(&mut self, kind: Kind) -> Result<()> {
        match kind {
            Kind::OpenList | Kind::OpenMap => {
                self.open_brackets += 1;
                self.entry_may_start = true;
            }
            Kind::CloseList | Kind::CloseMap => {
                self.open_brackets = self.open_brackets.saturating_sub(1);
                self.entry_may_start = false;
            }
            Kind::Comma => self.entry_may_start = true,
            _ if self.in_brackets() => self.entry_may_start = false,
            _ if self.entry_may_start => {}
            Kind::Colon => {
                return fault(self.cursor.at, "a key cannot end here; check the indentation, or quote the value");
            }
            _ => return fault(self.cursor.at, "a `-` or `?` entry must start its own line; or quote the value"),
        }
        self.cursor.at += 1;
        Ok(())
    }

    fn directive(&mut self) -> Result<Kind> {
        let offset = self.cursor.at;
        match self.cursor.rest_of_line().split([' ', '\t']).next() {
            Some("%YAML" | "%TAG") => Ok(Kind::Directive),
            _ => fault(offset, "a key or value that starts with `%` needs quotes"),
        }
    }

    fn key_or_value(&mut self, min_column: usize) -> Result<Kind> {
        let start = self.cursor.at;
        let may_be_key = std::mem::take(&mut self.entry_may_start);
        self.node = Node::default();
        while let Some(property) = self.property()? {
            self.node.extend(property, start)?;
            self.cursor.skip_blanks();
        }
        self.node.content = self.content(min_column)?;
        let is_key = may_be_key && self.cursor.byte() == b':' && self.is_indicator() && self.cursor.line_start <= start;
        if !is_key {
            return Ok(Kind::Value);
        }
        if self.cursor.at - start > MAX_KEY_LENGTH
            && self.cursor.text[start..self.cursor.at].chars().count() > MAX_KEY_LENGTH
        {
            return fault(
                start,
                "a key of more than 1024 characters needs `? ` before it, and its colon on a new line",
            );
        }
        self.cursor.at += 1;
        Ok(Kind::Key)
    }

    /// Reads an anchor or a tag.
    fn property(&mut self) -> Result<Option<Node<'a>>> {
        Ok(match self.cursor.byte() {
            b'&' => Some(Node { anchor: Some(self.anchor_name()?), ..Node::default() }),
            b'!' => Some(Node { tag: Some(self.tag()?), ..Node::default() }),
            _ => None,
        })
    }

    /// Reads a scalar or an alias if one starts here, and the blanks after it.
    fn content(&mut self, min_column: usize) -> Result<Content<'a>> {
        let start = self.cursor.at;
        let in_brackets = self.in_brackets();
        let content = match self.cursor.byte() {
            b'*' => Content::Alias(self.anchor_name()?),
            b'"' | b'\'' => Content::Quoted(strings::quoted(&mut self.cursor)?),
            b'\t' => return fault(start, strings::TAB_INDENTS),
            b'|' | b'>' if !in_brackets => Content::Empty,
            b'|' | b'>' | b'%' | b'@' | b'`' => {
                return fault(start, "a key or value that starts with this character needs quotes");
            }
            b'[' | b']' | b'{' | b'}' | b',' | b'#' => Content::Empty,
            b'-' if self.cursor.is_gap(1) => Content::Empty,
            b'?' | b':' if self.is_indicator() => Content::Empty,
            _ if self.cursor.is_gap(0) => Content::Empty,
            _ => {
                let text = strings::plain(&mut self.cursor, min_column, in_brackets)?;
                let line = &self.cursor.text[self.cursor.line_start..self.cursor.at];
                self.entry_may_start =
                    self.cursor.line_start > start && line.trim_start_matches([' ', '\t']).is_empty();
                Content::Plain(text)
            }
        };
        self.cursor.skip_blanks();
        Ok(content)
    }

    fn anchor_name(&mut self) -> Result<&'a str> {
        self.cursor.at += 1;
        let name = self.cursor.take_while(is_name_byte);
        if name.is_empty() || !(self.cursor.is_gap(0) || b"?:,]}%@`".contains(&self.cursor.byte())) {
            return fault(
                self.cursor.at,
                "`&` and `*` need a name of letters, digits, `-` and `_`; or quote the value",
            );
        }
        Ok(name)
    }

    fn tag(&mut self) -> Result<Tag> {
        let start = self.cursor.at;
        self.cursor.at += 1;
        let is_verbatim = self.cursor.eat(b'<');
        let written = self.cursor.take_while(|byte| is_name_byte(byte) || b";/?:@&=+$,.!~*'()[]%".contains(&byte));
        let is_closed = !is_verbatim || !written.is_empty() && self.cursor.eat(b'>');
        match parse_tag(written, is_verbatim) {
            Some(tag) if is_closed && self.cursor.is_gap(0) => Ok(tag),
            _ => fault(start, "this tag is invalid; a value that starts with `!` needs quotes"),
        }
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

/// The tag that is written after `!`, or between `!<` and `>`.
fn parse_tag(written: &str, is_verbatim: bool) -> Option<Tag> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    written.split('%').skip(1).all(is_escape).then_some(())?;
    let name = percent_decode_str(written).decode_utf8().ok()?;
    if is_verbatim {
        let other = if name == "!" { Tag::NonSpecific } else { Tag::Text };
        return Some(name.strip_prefix("tag:yaml.org,2002:").map_or(other, Tag::standard));
    }
    match written.split_once('!') {
        Some(("", "")) => None,
        Some(("", _)) => Some(Tag::standard(&name[1..])),
        // A named handle needs a directive, which kubectl cuts off from its document.
        Some((handle, _)) if handle.bytes().all(is_name_byte) => None,
        None if written.is_empty() => Some(Tag::NonSpecific),
        _ => Some(Tag::Text),
    }
}
