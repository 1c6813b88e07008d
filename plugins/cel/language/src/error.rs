use crate::Value;

/// The value of an expression, or why it has none.
pub type Outcome<T = Value> = Result<T, Error>;

/// Why an evaluation failed, in the API server's words.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The expression cost more than [`EXPRESSION_COST_LIMIT`](crate::EXPRESSION_COST_LIMIT).
    #[error("operation cancelled: actual cost limit exceeded")]
    CostLimit,
    /// The expression needs something that the API server has and this evaluator lacks.
    #[error("{0}")]
    Unsupported(String),
    /// An operation failed. `&&`, `||`, `all` and `exists` absorb this error if another operand decides.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::Failed(message.into())
    }

    pub(crate) fn no_such_overload() -> Self {
        Self::new("no such overload")
    }
}

/// Why an expression does not compile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct CompileError {
    line: usize,
    column: usize,
    message: String,
}

impl CompileError {
    pub(crate) fn new(line: usize, column: usize, message: String) -> Self {
        Self { line, column, message }
    }

    /// An error at the first use of `word` outside a string. The parser keeps no positions for a valid expression.
    pub(crate) fn at_word(source: &str, word: &str, message: String) -> Self {
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
        let is_whole =
            |&at: &usize| !source[..at].ends_with(is_in_name) && !source[at + word.len()..].starts_with(is_in_name);
        let uses: Vec<usize> = source.match_indices(word).map(|(at, _)| at).filter(is_whole).collect();
        let is_code = |at: &&usize| ['\'', '"'].iter().all(|quote| source[..**at].matches(*quote).count() % 2 == 0);
        let before = &source[..uses.iter().find(is_code).or(uses.first()).copied().unwrap_or_default()];
        let line = before.rsplit('\n').next().unwrap_or_default();
        Self::new(before.matches('\n').count() + 1, line.chars().count() + 1, message)
    }
}
