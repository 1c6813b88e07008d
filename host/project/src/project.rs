//! A project's folder.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::pin::{self, Pin, SDK_VERSION};
use crate::{Error, Language, Name, Result, Sdks, files, wit};

const PROJECT_FILE: &str = "kubehook.toml";
const MAX_PROJECT_FILE_BYTES: usize = 1 << 20;

#[derive(Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct ProjectFile {
    name: Name,
    language: Language,
    sdk: Option<Pin>,
}

/// A folder with a plugin's source, and a `kubehook.toml` that gives its name, its language and its SDK's version.
#[derive(Debug)]
pub struct Project {
    folder: PathBuf,
    file: ProjectFile,
    sdks: Sdks,
}

impl Project {
    /// Writes a small working plugin into a folder that is empty or not there yet.
    pub fn create(folder: &Path, name: &Name, language: Language, sdks: Sdks) -> Result<Self> {
        if folder.symlink_metadata().is_ok() && !fs::read_dir(folder).is_ok_and(|mut held| held.next().is_none()) {
            let folder = folder.display();
            return Err(Error::Project(format!("{folder} exists already\nchoose another name, or remove it")));
        }
        if language == Language::Rust && name.to_string().replace('_', "-") == "kubehook-workloads" {
            return Err(Error::Project(format!("`{name}` is the name of a crate of the SDK\nchoose another name")));
        }
        let fill = |text: &str| {
            let text = text.replace("plugin-language", language.id()).replace("plugin-source", language.source());
            text.replace("plugin-sdk-version", SDK_VERSION).replace("plugin-name", &name.to_string())
        };
        let filled = sdks.template(language)?.into_iter().map(|(path, bytes)| {
            (fill(&path.to_string_lossy()).into(), fill(&String::from_utf8_lossy(&bytes)).into_bytes())
        });
        files::write_all(folder, &filled.collect())?;
        let project = Self::open(folder, sdks)?;
        project.unpack_sdk()?;
        Ok(project)
    }

    /// Reads a project's `kubehook.toml`.
    pub fn open(folder: &Path, sdks: Sdks) -> Result<Self> {
        let path = folder.join(PROJECT_FILE);
        let text = read_project_file(&path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if folder.is_dir() => Error::Project(format!(
                "there is no {}\nstart a project with `kubehook new`, or write that file with its `name` and `language`",
                path.display()
            )),
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Error::File(folder.to_owned(), error),
            _ => Error::File(path.clone(), error),
        })?;
        let file = toml::from_str(&text)
            .map_err(|error| Error::Project(format!("{}: {}", path.display(), error.to_string().trim_end())))?;
        Ok(Self { folder: folder.canonicalize().map_err(Error::at(folder))?, file, sdks })
    }

    /// The project whose `dist/NAME.wasm` this file is, if there is one.
    pub fn of_module(module: &Path) -> Option<Self> {
        let module = module.canonicalize().ok()?;
        let project = Self::open(module.parent()?.parent()?, Sdks::BuiltIn).ok()?;
        (project.folder.join(project.module()) == module).then_some(project)
    }

    /// The project's folder, as an absolute path.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The plugin's name.
    pub fn name(&self) -> &Name {
        &self.file.name
    }

    /// Builds `dist/NAME.wasm`, and returns that relative path. The file is replaced in one step, or not at all.
    ///
    /// The output of the language's tools goes to stderr. The built-in SDK must be the one that the project pins.
    pub fn build(&self) -> Result<PathBuf> {
        if matches!(self.sdks, Sdks::BuiltIn) {
            pin::check(self.file.sdk.as_ref(), &self.folder.join(PROJECT_FILE))?;
        }
        let _lock = self.lock()?;
        self.unpack_sdk()?;
        files::remove(&self.compiler_output())?;
        let sources = self.source_digests();
        let component = self.file.language.build(self)?;
        // The record comes first, since `test --watch` reads it as soon as the module changes.
        self.record_build(&component, sources)?;
        let module = self.module();
        let path = self.folder.join(&module);
        replace(&path, &component).map_err(Error::at(&path))?;
        files::remove(&self.compiler_output())?;
        Ok(module)
    }

    pub(crate) fn language(&self) -> Language {
        self.file.language
    }

    /// The path of the built module, relative to the project's folder.
    pub(crate) fn module(&self) -> PathBuf {
        Path::new("dist").join(format!("{}.wasm", self.name()))
    }

    /// A path in the project's `.kubehook` folder, which kubehook manages.
    pub(crate) fn managed_path(&self, path: &str) -> PathBuf {
        self.folder.join(".kubehook").join(path)
    }

    /// The path to which a compiler writes.
    pub(crate) fn compiler_output(&self) -> PathBuf {
        self.managed_path("compiled.wasm")
    }

    /// Waits for any other build of this project, since two builds would overwrite each other's files.
    fn lock(&self) -> Result<File> {
        let path = self.managed_path("lock");
        files::write(&path, b"")?;
        File::open(&path).and_then(|file| file.lock().map(|()| file)).map_err(Error::at(&path))
    }

    /// Copies the SDK and the WIT into the project. Current files are left alone, so that compilers keep their caches.
    fn unpack_sdk(&self) -> Result<()> {
        let language = self.file.language;
        let folder = self.managed_path("sdk");
        let library = language.sdk_files(&self.sdks)?;
        let inputs = || library.values().cloned().chain([wit::TEXT.into()]).collect();
        self.run_unless_current(&folder, inputs, || {
            let outdated = fs::read_dir(&folder).into_iter().flatten().flatten();
            outdated
                .filter(|entry| entry.file_name() != "node_modules")
                .try_for_each(|old| files::remove(&old.path()))?;
            files::write(&self.managed_path(".gitignore"), b"*\n")?;
            files::write(&self.managed_path("wit/plugin.wit"), wit::TEXT.as_bytes())?;
            files::write_all(&folder, &library)
        })
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

fn read_project_file(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_PROJECT_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_PROJECT_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_PROJECT_FILE_BYTES >> 20)));
    }
    io::read_to_string(bytes.as_slice())
}
