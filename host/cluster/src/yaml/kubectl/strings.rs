//! Reads the text of plain, quoted and block scalars.
//!
//! `min_column` is one more than the column of the block map or list around the scalar, or 0 if there is none.

use std::borrow::Cow;

use super::cursor::Cursor;
use super::{Result, fault};

pub const TAB_INDENTS: &str = "a tab is used for indentation; use spaces";

/// Reads an unquoted scalar, and the white space after it.
pub fn plain<'a>(cursor: &mut Cursor<'a>, min_column: usize, in_brackets: bool) -> Result<Cow<'a, str>> {
    let text = cursor.text;
    let mut earlier_lines = String::new();
    let mut start = cursor.at;
    let mut end = start;
    loop {
        let word = cursor.at;
        skip_word(cursor, in_brackets);
        if cursor.at == word {
            break;
        }
        if cursor.line_start > end {
            earlier_lines += &text[start..end];
            fold(&text[end..word], &mut earlier_lines);
            start = word;
        }
        end = cursor.at;
        cursor.skip_blanks();
        while cursor.eat_break().is_some() {
            cursor.skip_while(|byte| byte == b' ');
            if cursor.byte() == b'\t' && cursor.column() < min_column {
                return fault(cursor.at, TAB_INDENTS);
            }
            cursor.skip_blanks();
        }
        let is_outdented = !in_brackets && cursor.line_start > end && cursor.column() < min_column;
        if cursor.at == end || is_outdented || cursor.byte() == b'#' || cursor.is_marker() {
            break;
        }
    }
    Ok(join(earlier_lines, &text[start..end]))
}

fn skip_word(cursor: &mut Cursor<'_>, in_brackets: bool) {
    loop {
        cursor.skip_while(|byte| byte.is_ascii_alphanumeric());
        let is_end = match cursor.byte() {
            b':' => cursor.is_gap(1),
            b',' | b'?' | b'[' | b']' | b'{' | b'}' => in_brackets,
            _ => cursor.is_gap(0),
        };
        if is_end {
            return;
        }
        cursor.at += 1;
    }
}

fn join(first: String, last: &str) -> Cow<'_, str> {
    if first.is_empty() { Cow::Borrowed(last) } else { Cow::Owned(first + last) }
}

/// Appends what the white space between two lines means: a space, or a line break for each empty line.
fn fold(gap: &str, out: &mut String) {
    let mut cursor = Cursor::new(gap);
    cursor.skip_blanks();
    let first = cursor.eat_break().unwrap_or_default();
    if first != "\n" {
        *out += first;
    }
    let length = out.len();
    copy_empty_lines(&mut cursor, out);
    if first == "\n" && out.len() == length {
        out.push(' ');
    }
}

/// Steps over white space, and appends its line breaks.
fn copy_empty_lines(cursor: &mut Cursor<'_>, out: &mut String) {
    cursor.skip_blanks();
    while let Some(line_break) = cursor.eat_break() {
        *out += line_break;
        cursor.skip_blanks();
    }
}

/// Reads a scalar in single or double quotes.
pub fn quoted<'a>(cursor: &mut Cursor<'a>) -> Result<Cow<'a, str>> {
    let text = cursor.text;
    let opening = cursor.at;
    let quote = cursor.byte();
    cursor.at += 1;
    let mut out = String::new();
    // The text from here to the cursor is not in `out` yet.
    let mut start = cursor.at;
    loop {
        if cursor.byte() == 0 || cursor.is_marker() {
            return fault(opening, "this quote is never closed");
        }
        cursor.skip_while(|byte| byte != quote && !matches!(byte, b'\\' | b'\n' | b'\r' | 0xc2 | 0xe2));
        let stop = cursor.at;
        if cursor.eat(quote) {
            if quote == b'"' || !cursor.eat(quote) {
                return Ok(join(out, &text[start..stop]));
            }
            out += &text[start..=stop];
        } else if quote == b'"' && cursor.eat(b'\\') {
            out += &text[start..stop];
            match cursor.eat_break() {
                Some(_) => copy_empty_lines(cursor, &mut out),
                None => out.push(escape(cursor)?),
            }
        } else if cursor.break_length(0) > 0 {
            out += text[start..stop].trim_end_matches([' ', '\t']);
            while cursor.eat_break().is_some() {
                cursor.skip_blanks();
            }
            fold(&text[stop..cursor.at], &mut out);
        } else {
            cursor.at += usize::from(cursor.byte() != 0);
            continue;
        }
        start = cursor.at;
    }
}

/// Reads what follows a backslash.
fn escape(cursor: &mut Cursor<'_>) -> Result<char> {
    let letter = cursor.byte();
    let start = cursor.at;
    cursor.at += 1;
    let mut code_point = |length: usize| {
        let digits = cursor.text.get(cursor.at..cursor.at + length).filter(|digits| !digits.starts_with('+'))?;
        cursor.at += length;
        char::from_u32(u32::from_str_radix(digits, 16).ok()?)
    };
    let meaning = match letter {
        b' ' | b'\t' | b'"' | b'\'' | b'\\' => Some(char::from(letter)),
        b'0' => Some('\0'),
        b'a' => Some('\x07'),
        b'b' => Some('\x08'),
        b't' => Some('\t'),
        b'n' => Some('\n'),
        b'v' => Some('\x0b'),
        b'f' => Some('\x0c'),
        b'r' => Some('\r'),
        b'e' => Some('\x1b'),
        b'N' => Some('\u{85}'),
        b'_' => Some('\u{a0}'),
        b'L' => Some('\u{2028}'),
        b'P' => Some('\u{2029}'),
        b'x' => code_point(2),
        b'u' => code_point(4),
        b'U' => code_point(8),
        _ => None,
    };
    meaning.map_or_else(|| fault(start, "this escape is invalid; double the backslash, or use single quotes"), Ok)
}

/// Reads a `|` or `>` scalar.
pub fn block(cursor: &mut Cursor<'_>, min_column: usize) -> Result<String> {
    let is_folded = cursor.byte() == b'>';
    cursor.at += 1;
    let BlockHeader { chomping, indentation } = block_header(cursor)?;
    let min_column = min_column.max(1);
    let mut empty_lines = String::new();
    let given = indentation.map(|indentation| min_column - 1 + indentation);
    let widest = skip_indentation(cursor, given.unwrap_or(usize::MAX), &mut empty_lines)?;
    let column = given.unwrap_or(widest.max(min_column));

    let mut out = String::new();
    let mut last_break = "";
    let mut last_was_indented = false;
    while cursor.column() == column && cursor.byte() != 0 {
        let is_indented = cursor.is_blank();
        if !is_folded || is_indented || last_was_indented || last_break != "\n" {
            out += last_break;
        } else if empty_lines.is_empty() {
            out.push(' ');
        }
        out += &empty_lines;
        empty_lines.clear();
        out += cursor.rest_of_line();
        last_break = cursor.eat_break().unwrap_or_default();
        last_was_indented = is_indented;
        skip_indentation(cursor, column, &mut empty_lines)?;
    }
    Ok(match chomping {
        Some(b'-') => out,
        Some(_) => out + last_break + &empty_lines,
        None => out + last_break,
    })
}

#[derive(Default)]
struct BlockHeader {
    /// `-` drops the final line break, and `+` keeps the empty lines after it too.
    chomping: Option<u8>,
    indentation: Option<usize>,
}

fn block_header(cursor: &mut Cursor<'_>) -> Result<BlockHeader> {
    let mut header = BlockHeader::default();
    loop {
        match cursor.byte() {
            sign @ (b'-' | b'+') if header.chomping.is_none() => header.chomping = Some(sign),
            digit @ b'1'..=b'9' if header.indentation.is_none() => header.indentation = Some((digit - b'0').into()),
            _ => break,
        }
        cursor.at += 1;
    }
    cursor.skip_blanks();
    cursor.skip_comment();
    match cursor.eat_break() {
        Some(_) => Ok(header),
        None => fault(cursor.at, "the text of a `|` or `>` block starts on the next line; or quote the value"),
    }
}

/// Steps over empty lines, and over the next line's spaces up to `column`. Returns the highest column reached.
fn skip_indentation(cursor: &mut Cursor<'_>, column: usize, empty_lines: &mut String) -> Result<usize> {
    let mut widest = 0;
    loop {
        while cursor.column() < column && cursor.eat(b' ') {}
        widest = widest.max(cursor.column());
        if cursor.column() < column && cursor.byte() == b'\t' {
            return fault(cursor.at, TAB_INDENTS);
        }
        match cursor.eat_break() {
            Some(line_break) => *empty_lines += line_break,
            None => return Ok(widest),
        }
    }
}
