//! One module for each language's toolchain.

mod c;
mod go;
mod js;
mod python;
mod rust;

use std::path::Path;
use std::str::FromStr;

use crate::files::Files;
use crate::{Project, Result, Sdks};

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
#[non_exhaustive]
#[expect(missing_docs, reason = "they are names")]
pub enum Language {
    Rust,
    Python,
    /// TypeScript too.
    JavaScript,
    Go,
    C,
}

impl Language {
    /// Every language.
    pub const ALL: &[Self] = &[Self::Rust, Self::Python, Self::JavaScript, Self::Go, Self::C];

    /// The language's name in `--lang`, in `kubehook.toml` and below `sdk/`.
    pub fn id(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::JavaScript => "js",
            Self::Go => "go",
            Self::C => "c",
        }
    }

    /// The file of a new project that holds the plugin.
    pub fn source(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "plugin.py",
            Self::JavaScript => "plugin.js",
            Self::Go => "main.go",
            Self::C => "plugin.c",
        }
    }

    /// Whether a file is code in this language, or configures its build.
    pub(crate) fn is_source(self, path: &Path) -> bool {
        let endings: &[&str] = match self {
            Self::Rust => &[".rs", "Cargo.toml", "Cargo.lock"],
            Self::Python => &[".py", "requirements.txt"],
            Self::JavaScript => &[".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".json"],
            Self::Go => &[".go", "go.mod", "go.sum"],
            Self::C => &[".c", ".h", "compile_flags.txt"],
        };
        endings.iter().any(|ending| path.to_string_lossy().ends_with(ending))
    }

    /// The files of a project's `.kubehook/sdk`. They include bindings if the language's own tools do not read WIT.
    pub(crate) fn sdk_files(self, sdks: &Sdks) -> Result<Files> {
        let mut files = sdks.library(self.id())?;
        match self {
            Self::Rust => files.extend(rust::workload_helpers(sdks)?),
            Self::Python => {}
            Self::JavaScript => js::disable_type_checks(&mut files),
            Self::Go => files.extend(go::bindings()?),
            Self::C => files.extend(c::bindings()?),
        }
        Ok(files)
    }

    /// Builds the project, and returns the component's bytes.
    pub(crate) fn build(self, project: &Project) -> Result<Vec<u8>> {
        match self {
            Self::Rust => rust::build(project),
            Self::Python => python::build(project),
            Self::JavaScript => js::build(project),
            Self::Go => go::build(project),
            Self::C => c::build(project),
        }
    }
}

impl FromStr for Language {
    type Err = String;

    fn from_str(id: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|language| language.id() == id).ok_or_else(|| {
            format!("the languages are {}", Vec::from_iter(Self::ALL.iter().map(|language| language.id())).join(", "))
        })
    }
}

impl TryFrom<String> for Language {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        id.parse()
    }
}
