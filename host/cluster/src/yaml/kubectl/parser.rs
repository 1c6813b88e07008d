//! Follows the structure of a document, and writes each value as JSON as soon as it is read.
//!
//! `min_column` is one more than the column of the innermost block map or list, or 0 if there is none.

use std::borrow::Cow;

use super::anchors::{Anchored, Anchors, Collection};
use super::json_writer::JsonWriter;
use super::scalar::{Scalar, Tag};
use super::tokens::{Content, Kind, Node, Token, Tokens};
use super::{Converted, Result, fault};

/// As deep as serde_json reads.
const MAX_DEPTH: usize = 127;
const TOO_DEEP: &str = "this is nested past the limit of 127 levels";
const KEY_IS_COLLECTION: &str = "a key cannot be a map or a list; quote it, or render the template first";
const VALUE_MISSING: &str = "a key or a value is missing here";

/// Where a value stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// In a block map, where a list needs no more indentation than its key.
    BlockMap,
    /// In a block list, or at the top.
    Block,
    Brackets,
}

/// The start of a value: all of a scalar or an alias, or the anchor of a map or a list.
struct Head<'a> {
    node: Node<'a>,
    offset: usize,
    /// The first token of the map or list, which is still to be read.
    collection: Option<Token>,
}

impl Head<'_> {
    fn empty(offset: usize) -> Self {
        Self { node: Node::default(), offset, collection: None }
    }

    fn is_absent(&self) -> bool {
        matches!(self.node, Node { anchor: None, tag: None, content: Content::Empty }) && self.collection.is_none()
    }

    fn is_merge_key(&self) -> bool {
        match (&self.node.content, self.node.tag) {
            (Content::Plain(text), None | Some(Tag::Merge | Tag::NonSpecific))
            | (Content::Quoted(text), Some(Tag::Merge | Tag::NonSpecific)) => text == "<<",
            _ => false,
        }
    }
}

pub struct Parser<'a> {
    tokens: Tokens<'a>,
    anchors: Anchors<'a>,
    json: JsonWriter,
    depth: usize,
    /// The greatest depth inside the innermost open map or list.
    deepest: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, json: JsonWriter, alias_bytes_left: &'a mut usize) -> Self {
        let anchors = Anchors::new(text.len(), alias_bytes_left);
        Self { tokens: Tokens::new(text), anchors, json, depth: 0, deepest: 0 }
    }

    pub fn document(mut self) -> Result<Converted> {
        let first = self.tokens.peek(0)?;
        match first.kind {
            Kind::DocumentStart => self.tokens.advance(),
            Kind::Directive => return fault(first.offset, "kubectl refuses a `%YAML` or `%TAG` line here; remove it"),
            Kind::DocumentEnd => return fault(first.offset, "kubectl refuses `...` with no document before it"),
            _ => {}
        }
        let head = self.head(0, Place::Block)?;
        let start = head.offset;
        let is_absent = head.is_absent();
        self.value(head, 0)?;
        let ignored = self.text_after_document();
        match ignored {
            Some(offset) if is_absent && offset == start => fault(offset, VALUE_MISSING),
            _ => Ok(Converted { start, json: self.json.finish()?, ignored }),
        }
    }

    fn text_after_document(&mut self) -> Option<usize> {
        loop {
            match self.tokens.peek(0) {
                Ok(Token { kind: Kind::End, .. }) => return None,
                Ok(Token { kind: Kind::DocumentStart | Kind::DocumentEnd | Kind::Directive, .. }) => {}
                Ok(token) => return Some(token.offset),
                Err(fault) => return Some(fault.offset),
            }
            self.tokens.advance();
        }
    }

    fn head(&mut self, min_column: usize, place: Place) -> Result<Head<'a>> {
        let mut token = self.tokens.peek(min_column)?;
        let mut head = Head::empty(token.offset);
        loop {
            let may_align_with_parent =
                token.kind == Kind::Block || token.kind == Kind::Dash && place == Place::BlockMap;
            if place != Place::Brackets && token.column + usize::from(may_align_with_parent) < min_column {
                return Ok(head);
            }
            match token.kind {
                Kind::Value | Kind::Block => head.node.extend(self.tokens.take_node(), token.offset)?,
                Kind::OpenList | Kind::OpenMap => return Ok(Head { collection: Some(token), ..head }),
                Kind::Key | Kind::Question | Kind::Dash if place != Place::Brackets => {
                    return Ok(Head { collection: Some(token), ..head });
                }
                _ => return Ok(head),
            }
            if !matches!(head.node.content, Content::Empty) {
                return Ok(head);
            }
            token = self.tokens.peek(min_column)?;
        }
    }

    fn value(&mut self, head: Head<'a>, min_column: usize) -> Result<()> {
        let offset = head.offset;
        if let Some(first) = head.collection {
            return self.collection(head.node.anchor, offset, |parser| match first.kind {
                Kind::OpenList => parser.bracketed_list(first, min_column),
                Kind::OpenMap => parser.bracketed_map(first, min_column),
                Kind::Dash => parser.block_list(first.column, first.column < min_column),
                _ => parser.block_map(first.column),
            });
        }
        match self.resolve(head.node, offset)? {
            Anchored::Scalar(scalar) => {
                self.json.scalar(&scalar, offset);
                Ok(())
            }
            Anchored::Collection(collection) => {
                self.json.text += &collection.json;
                self.reach(self.depth + collection.levels, offset)
            }
        }
    }

    /// The meaning of a scalar or an alias.
    fn resolve(&mut self, node: Node<'a>, offset: usize) -> Result<Anchored<'a>> {
        let scalar = match (node.content, node.tag) {
            (Content::Alias(name), None) if node.anchor.is_none() => return self.anchors.expand(name, offset),
            (Content::Alias(_), _) => return fault(offset, "an alias can have no anchor and no tag"),
            (Content::Empty, None) => Some(Scalar::Null),
            (Content::Plain(text), None) => Some(Scalar::plain(text)),
            (Content::Quoted(text), None) => Some(Scalar::Text(text)),
            (Content::Empty, Some(tag)) => Scalar::tagged(tag, Cow::Borrowed("")),
            (Content::Plain(text) | Content::Quoted(text), Some(tag)) => Scalar::tagged(tag, text),
        };
        let Some(scalar) = scalar else { return fault(offset, "this value is not of the type that its tag names") };
        self.anchors.count_node(offset)?;
        if let Some(name) = node.anchor {
            self.anchors.open(name, offset)?;
            self.anchors.close(name, Anchored::Scalar(scalar.clone()), offset)?;
        }
        Ok(Anchored::Scalar(scalar))
    }

    fn reach(&mut self, depth: usize, offset: usize) -> Result<()> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH { fault(offset, TOO_DEEP) } else { Ok(()) }
    }

    /// Runs `read` one level deeper, and stores what it writes under `anchor`.
    fn collection(
        &mut self,
        anchor: Option<&'a str>,
        offset: usize,
        read: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let start = self.json.text.len();
        let nodes_before = self.anchors.nodes;
        let deepest_before = std::mem::take(&mut self.deepest);
        self.anchors.count_node(offset)?;
        anchor.map_or(Ok(()), |name| self.anchors.open(name, offset))?;
        self.depth += 1;
        self.reach(self.depth, offset)?;
        read(self)?;
        self.depth -= 1;
        if let Some(name) = anchor {
            let collection = Collection {
                json: self.json.text[start..].to_owned(),
                nodes: self.anchors.nodes - nodes_before,
                levels: self.deepest - self.depth,
            };
            self.anchors.close(name, Anchored::Collection(collection), offset)?;
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(())
    }

    /// `is_unindented` says that the list has the column of its key, so that the next key ends it.
    fn block_list(&mut self, column: usize, is_unindented: bool) -> Result<()> {
        self.json.open_list();
        while let Some(token) = self.next_in_block(column)? {
            match token.kind {
                Kind::Dash if token.column == column => self.tokens.advance(),
                _ if is_unindented => break,
                _ => return fault(token.offset, "this does not fit the list above it; check the indentation"),
            }
            let head = self.head(column + 1, Place::Block)?;
            self.json.start_entry(token.offset);
            self.value(head, column + 1)?;
            self.json.end_entry();
        }
        self.json.close_list();
        Ok(())
    }

    fn block_map(&mut self, column: usize) -> Result<()> {
        let map = self.json.open_map();
        while let Some(token) = self.next_in_block(column)? {
            match token.kind {
                Kind::Key | Kind::Question if token.column == column => {
                    self.member(token, column + 1, Place::BlockMap)?;
                }
                Kind::Value if token.column == column => {
                    return fault(token.offset, "this should be a key, with a colon and a space after it");
                }
                _ => {
                    return fault(token.offset, "this does not fit the map above it; check the indentation and quotes");
                }
            }
        }
        self.json.close_map(map);
        Ok(())
    }

    /// The next token, unless it ends the block map or list at `column`.
    fn next_in_block(&mut self, column: usize) -> Result<Option<Token>> {
        let token = self.tokens.peek(column + 1)?;
        let is_end = matches!(token.kind, Kind::End | Kind::DocumentStart | Kind::DocumentEnd | Kind::Directive);
        Ok((!is_end && token.column >= column).then_some(token))
    }

    fn bracketed_list(&mut self, opening: Token, min_column: usize) -> Result<()> {
        self.json.open_list();
        self.bracketed_entries(opening, Kind::CloseList, min_column, |parser, token| {
            parser.json.start_entry(token.offset);
            if matches!(token.kind, Kind::Key | Kind::Question) {
                // `[a: b]` holds a map of one member.
                parser.collection(None, token.offset, |parser| {
                    let map = parser.json.open_map();
                    parser.member(token, min_column, Place::Brackets)?;
                    parser.json.close_map(map);
                    Ok(())
                })?;
            } else {
                let head = parser.head(min_column, Place::Brackets)?;
                if head.is_absent() {
                    return fault(token.offset, VALUE_MISSING);
                }
                parser.value(head, min_column)?;
            }
            parser.json.end_entry();
            Ok(())
        })?;
        self.json.close_list();
        Ok(())
    }

    fn bracketed_map(&mut self, opening: Token, min_column: usize) -> Result<()> {
        let map = self.json.open_map();
        self.bracketed_entries(opening, Kind::CloseMap, min_column, |parser, token| {
            parser.member(token, min_column, Place::Brackets)
        })?;
        self.json.close_map(map);
        Ok(())
    }

    /// Calls `entry` with the first token of each entry between two brackets.
    fn bracketed_entries(
        &mut self,
        opening: Token,
        closing: Kind,
        min_column: usize,
        mut entry: impl FnMut(&mut Self, Token) -> Result<()>,
    ) -> Result<()> {
        self.tokens.advance();
        let mut needs_comma = false;
        loop {
            let token = self.tokens.peek(min_column)?;
            match token.kind {
                kind if kind == closing => break,
                Kind::End => return fault(opening.offset, "this bracket is never closed"),
                Kind::Comma if needs_comma => self.tokens.advance(),
                _ if needs_comma => {
                    return fault(token.offset, "a comma or a closing bracket is missing here; or quote the value");
                }
                _ => entry(self, token)?,
            }
            needs_comma = !needs_comma;
        }
        self.tokens.advance();
        Ok(())
    }

    /// Reads the key that starts with `first`, and its value.
    fn member(&mut self, first: Token, min_column: usize, place: Place) -> Result<()> {
        let offset = first.offset;
        let key = if first.kind == Kind::Key {
            Head { node: self.tokens.take_node(), offset, collection: None }
        } else {
            if first.kind == Kind::Question {
                self.tokens.advance();
            }
            self.head(min_column, place)?
        };
        if key.collection.is_some() {
            return fault(offset, KEY_IS_COLLECTION);
        }
        if key.is_absent() && !matches!(first.kind, Kind::Key | Kind::Question) {
            return fault(offset, VALUE_MISSING);
        }
        let is_merge = key.is_merge_key();
        let Anchored::Scalar(key) = self.resolve(key.node, offset)? else { return fault(offset, KEY_IS_COLLECTION) };
        let has_value = first.kind == Kind::Key || first.kind == Kind::Question && self.eat_colon(min_column, place)?;
        let value = if has_value { self.head(min_column, place)? } else { Head::empty(offset) };
        if is_merge {
            return self.merge(value, min_column, offset);
        }
        self.json.key(key, offset);
        self.json.start_entry(offset);
        self.value(value, min_column)?;
        self.json.end_entry();
        Ok(())
    }

    /// Steps over the colon after an explicit key, if there is one.
    fn eat_colon(&mut self, min_column: usize, place: Place) -> Result<bool> {
        let token = self.tokens.peek(min_column)?;
        let found = token.kind == Kind::Colon && (place == Place::Brackets || token.column + 1 == min_column);
        if found {
            self.tokens.advance();
        }
        Ok(found)
    }

    fn merge(&mut self, value: Head<'a>, min_column: usize, offset: usize) -> Result<()> {
        let start = self.json.text.len();
        let is_alias = value.collection.is_none();
        // kubectl counts neither the `<<` nor its list.
        let is_list = value.collection.is_some_and(|first| matches!(first.kind, Kind::OpenList | Kind::Dash));
        self.anchors.nodes -= 1 + usize::from(is_list);
        self.value(value, min_column)?;
        if is_alias && self.json.text[start..].starts_with('[') || !self.json.merge(start) {
            return fault(offset, "`<<` needs a map, an alias of a map, or a list of those");
        }
        Ok(())
    }
}
