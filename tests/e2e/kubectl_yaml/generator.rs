//! Writes manifest files that use the corners of YAML and JSON, and damages some of them.

use fastrand::Rng;

/// The start of each YAML document. It is never damaged, so that kubectl prints the object.
pub const HEAD: &str = "apiVersion: v1\nkind: Odd\nmetadata: {name: a}\n";
const JSON_HEAD: &str = r#"{"apiVersion": "v1", "kind": "Odd", "metadata": {"name": "a"}, "a": "#;

/// Scalars that need no quotes, with a space between two.
const SCALARS: &str = "word y N yes No ON off oN True FALSE tRUE ~ null NULL nULL << = - -- -a a:b a#b é 🦀 \
    0 -0 +1 007 0644 -0644 089 0o17 0O17 0x1F 0X1f -0x1f 0x 0x+1 0b11 0B11 0b-11 -0b11 0b2 1_000 _1 1_ -_1 0_8 1:30 \
    8080.0 -0.0 1. .5 -.5 +.5 ._5 .5_0 .5_ 1._5 . 1e3 1E+3 1e-7 1e 1.e2 .e2 1e20 1e21 1e39 1e-999 27e51943 0e12345 \
    0.1 1.10 0.00001 123456.7 1234567.8 1.2.3 0x1p4 .inf -.Inf +.INF .nan -.nan inf +inf -Infinity 9007199254740993 \
    9007199254740993.0 9223372036854775807 9223372036854775808 +9223372036854775808 -9223372036854775808 \
    -9223372036854775809 18446744073709551616 0xFFFFFFFFFFFFFFFF 0x10000000000000000 07777777777777777777777777 \
    2026-01-02 2026-1-2 1900-02-29 2024-02-29 2026-13-01 2026-01-02T03:04:05Z 2026-01-02t3:4:5.678+01:00 \
    2026-01-02T03:04:05 2026-01-02T24:00:00Z aGk= aGk aGl= /+8= 4oI= 500m 1Gi";
const PHRASES: &[&str] = &[
    "two  words",
    "2026-01-02 03:04:05",
    "''",
    "'it''s'",
    "'1'",
    "\"yes\"",
    "\"<<\"",
    "' a\\n '",
    r#""it\'s \"a\" \\""#,
    r#""\0\a\b\t\n\v\f\r\e\ \N\_\L\P""#,
    r#""\x41\xe9\u20ac\U0001F980""#,
    "http://a/b?c=d",
    "a,b",
    "a:",
];
#[rustfmt::skip]
pub const TAGS: &[&str] = &[
    "", "!!str ", "!!int ", "!!float ", "!!bool ", "!!null ", "!!binary ", "!!timestamp ", "! ", "!local ", "!!map ",
    "!!merge ", "!<tag:yaml.org,2002:str> ", "!!%73tr ",
];
/// No two of these have different types and the same text in JSON. kubectl picks one of such keys at random.
const KEYS: &[&str] = &["a", "b", "c", "'a'", "\"b\"", "d e", "on", "Yes", "0x7b", "123", "2.50", "'<<'", "!!str no"];
const SEPARATORS: &[&str] = &["---\n", "---\n", "--- # note\n", "---\t\n", "...\n---\n", "---\n---\n", "---\n\u{feff}"];
const STARTS: &[&str] = &["---\n", "\u{feff}", "\u{feff}---\n", "# note\n---\n", "\n\n"];
#[rustfmt::skip]
const JSON_VALUES: &[&str] = &[
    "8080.0", "-0", "-0.0", "1e2", "1E-7", "0.1", "1e21", "9223372036854775808", "-12", "true", "null", r#""a\/b""#,
    r#""\ud83e\udd80""#, r#""\ud800 \udc00\ud800\u0041""#, r#""\\ud800 1.0""#, "\"\u{2028}\"",
];
#[rustfmt::skip]
const DAMAGE: &[&str] = &[
    "\n", "\n", "\n ", "\n  ", " ", "  ", "\t", "\r", "\r\n", "\u{85}", "\u{2028}", "\u{2029}", "\u{a0}", "\u{feff}",
    "\x1b", "\n---\n", "\n--- ", "\n---", "\n...\n", "\n%YAML 1.1\n", ":", ": ", "-", "- ", "?", "? ", "#", " #", "&p ",
    "*p", "<<: ", "!", "!x!y ", "|", "|\n", ">-\n", "'", "\"", "[", "]", "{", "}", ",", "\\", "\\/", "\\ud800", "%",
    "@", "`", "_", "0", "e",
];

pub fn scalars() -> impl Iterator<Item = &'static str> {
    SCALARS.split(' ').chain(PHRASES.iter().copied())
}

pub struct Generator {
    rng: Rng,
    scalars: Vec<&'static str>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), scalars: scalars().collect() }
    }

    pub fn file(&mut self) -> String {
        let mut file = self.sometimes(5, STARTS).to_owned();
        let is_json = self.one_in(6);
        for index in 0..if self.one_in(3) { self.rng.usize(2..4) } else { 1 } {
            if index > 0 {
                file += if is_json && self.rng.bool() { "" } else { self.pick(SEPARATORS) };
            }
            let (head, body) = if is_json && !self.one_in(5) {
                (JSON_HEAD, self.json(2) + "}\n")
            } else {
                // Most aliases refer to these two anchors.
                let body = self.block_map(0, 2);
                (HEAD, format!("p: &p {{a: 1, b: [2]}}\nq: &q {{b: 3, c: 4}}\n{body}"))
            };
            file += head;
            file += &self.damage(body);
        }
        if self.one_in(5) {
            file.pop();
        }
        if self.one_in(5) { file.replace('\n', self.pick(&["\r\n", "\r\n", "\r\r\n", "\r", "\u{2028}"])) } else { file }
    }

    fn one_in(&mut self, times: usize) -> bool {
        self.rng.usize(..times) == 0
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn sometimes(&mut self, one_in: usize, choices: &[&'static str]) -> &'static str {
        if self.one_in(one_in) { self.pick(choices) } else { "" }
    }

    fn several(&mut self, mut make: impl FnMut(&mut Self) -> String) -> Vec<String> {
        (0..self.rng.usize(1..4)).map(|_| make(self)).collect()
    }

    fn damage(&mut self, mut text: String) -> String {
        while self.one_in(3) {
            let at = text.floor_char_boundary(self.rng.usize(..=text.len()));
            let removed = if self.one_in(3) { self.rng.usize(1..4) } else { 0 };
            let added = if removed > 0 && self.rng.bool() { "" } else { self.pick(DAMAGE) };
            text.replace_range(at..text.floor_char_boundary(at + removed), added);
        }
        text
    }

    fn json(&mut self, depth: usize) -> String {
        match self.rng.usize(..if depth == 0 { 1 } else { 3 }) {
            0 => self.pick(JSON_VALUES).to_owned(),
            1 => format!("[{}]", self.several(|this| this.json(depth - 1)).join(",\n\t")),
            _ => {
                let member = |this: &mut Self| format!("\"{}\":{}", this.pick(&["a", "b", "<<"]), this.json(depth - 1));
                format!("{{{}}}", self.several(member).join(", "))
            }
        }
    }

    fn properties(&mut self) -> String {
        let mut properties = [self.sometimes(10, &["&p ", "&q ", "&r-1 "]), self.sometimes(15, TAGS)];
        self.rng.shuffle(&mut properties);
        properties.concat()
    }

    fn line_end(&mut self) -> &'static str {
        match self.sometimes(6, &[" # note\n", " # note\u{2028}", " \n", "\t\n", "\n\n", "\n# note\n", "\n     \n"]) {
            "" => "\n",
            end => end,
        }
    }

    fn merged(&mut self) -> &'static str {
        self.pick(&["*p", "*q", "[*p, *q]", "[*q, {c: 5, d: 6}, *p]", "{a: 7, <<: *q}", "&q {c: 8}", "[]"])
    }

    fn block_map(&mut self, column: usize, depth: usize) -> String {
        let indent = " ".repeat(column);
        let member = |this: &mut Self| match this.rng.usize(..12) {
            0 | 1 => format!("{indent}<<: {}\n", this.merged()),
            2 => format!("{indent}<<:\n{indent}- *q\n{indent}- a: 9\n"),
            3 => format!("{indent}? {}\n{indent}:{}", this.pick(KEYS), this.block_value(column, depth)),
            _ => {
                let key = [this.sometimes(20, &["&r-1 "]), this.pick(KEYS), this.sometimes(10, &[" ", "\t"])].concat();
                format!("{indent}{key}:{}", this.block_value(column, depth))
            }
        };
        self.several(member).concat()
    }

    fn block_list(&mut self, column: usize, depth: usize) -> String {
        let element = |this: &mut Self| {
            let value = match this.rng.usize(..6) {
                0 => this.block_map(column + 2, depth).split_off(column + 1),
                1 if depth > 0 => this.block_list(column + 2, depth - 1).split_off(column + 1),
                _ => this.block_value(column, depth),
            };
            format!("{}-{value}", " ".repeat(column))
        };
        self.several(element).concat()
    }

    /// What follows the colon or the dash of an entry at `column`, up to the end of its last line.
    fn block_value(&mut self, column: usize, depth: usize) -> String {
        let inner = column + self.rng.usize(1..4);
        let value = match self.rng.usize(if depth == 0 { 3 } else { 0 }..10) {
            0 => self.line_end().to_owned() + &self.block_map(inner, depth - 1),
            1 => self.line_end().to_owned() + &self.block_list(inner, depth - 1),
            2 => self.line_end().to_owned() + &self.block_list(column, depth - 1),
            3 => {
                let header = [self.pick(&["|", ">"]), self.sometimes(2, &["-", "+", "1", "1-", "+1"])].concat();
                format!("{header}{}{}", self.sometimes(5, &[" # note"]), self.lines(inner)) + "\n"
            }
            4 => {
                let quote = self.pick(&["", "'", "\""]);
                format!("{quote}first{}{quote}\n", self.lines(inner))
            }
            5 => format!("\n{}{}\n", " ".repeat(inner), self.inline(depth)),
            _ => return format!(" {}{}", self.inline(depth), self.line_end()),
        };
        format!(" {}{value}", self.properties())
    }

    /// Lines of a scalar, each after a line break.
    fn lines(&mut self, column: usize) -> String {
        let line = |this: &mut Self| {
            let before = this.sometimes(3, &["\n", "\n\n", " ", "\\", "\u{2028}", "\u{85}"]);
            let text = this.pick(&["one", "two words", "three ", "  indented", "\ttab", "- dash", "--- a", "", "€ ©"]);
            format!("{before}\n{}{text}", " ".repeat(column))
        };
        self.several(line).concat()
    }

    /// A scalar, an alias, or a value in brackets.
    fn inline(&mut self, depth: usize) -> String {
        let comma = self.pick(&[", ", ", ", ",", " ,\t", ",\n", ", # note\n      "]);
        let value = match self.rng.usize(if depth == 0 { 2 } else { 0 }..8) {
            0 => {
                let element =
                    |this: &mut Self| this.sometimes(6, &["a: ", "? a : "]).to_owned() + &this.inline(depth - 1);
                format!("[{}{}]", self.several(element).join(comma), self.sometimes(5, &[comma]))
            }
            1 => {
                let member = |this: &mut Self| match this.rng.usize(..8) {
                    0 => format!("<<: {}", this.merged()),
                    1 => [this.pick(KEYS), this.sometimes(2, &[":", ": "])].concat(),
                    _ => format!("{}{}: {}", this.sometimes(8, &["? "]), this.pick(KEYS), this.inline(depth - 1)),
                };
                format!("{{{}}}", self.several(member).join(comma))
            }
            2 => return self.pick(&["*p", "*q", "*p", "*q", "*r-1", "", "{}", "[]"]).to_owned(),
            _ => self.scalars[self.rng.usize(..self.scalars.len())].to_owned(),
        };
        self.properties() + &value
    }
}
