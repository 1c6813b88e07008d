//! The packages that `make sdks` builds. Each is installed by its language's own tool, with no `.kubehook` folder.

use std::fs;
use std::path::PathBuf;

use kubehook_tests::{Workspace, in_repository};
use serde_json::json;

use super::{USE_OF_WORKLOADS, assert_types_are_found, output_of, toolchain};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A path in `target/sdks`, with the workspace's version in place of `VERSION`.
fn package(name: &str) -> PathBuf {
    let path = in_repository("target/sdks").join(name.replace("VERSION", VERSION));
    assert!(path.exists(), "{} is missing: run `make sdks`", path.display());
    path
}

/// A workspace that holds one file of a language's template, and nothing else of a project.
fn with_plugin(language: &str, source: &str) -> Workspace {
    let workspace = Workspace::default();
    workspace.save(source, fs::read(in_repository(&format!("sdk/{language}/template/{source}"))).unwrap());
    workspace
}

#[track_caller]
fn assert_holds(workspace: &Workspace, folder: &str, license: &str, readme: &str) {
    let read = |name: &str| fs::read_to_string(workspace.path(folder).join(name)).unwrap();
    assert!(read(license) == fs::read_to_string(in_repository("LICENSE")).unwrap());
    assert!(read(readme).contains("# kubehook"));
}

#[test]
fn every_sdk_has_the_version_of_the_workspace() {
    for manifest in ["rust/Cargo.toml.in", "workloads/Cargo.toml.in", "python/pyproject.toml"] {
        let text = fs::read_to_string(in_repository("sdk").join(manifest)).unwrap();
        assert!(text.contains(&format!("\nversion = \"{VERSION}\"\n")), "{manifest}");
    }
    for manifest in ["js/package.json", "js/package-lock.json"] {
        let bytes = fs::read(in_repository("sdk").join(manifest)).unwrap();
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&bytes).unwrap()["version"], VERSION, "{manifest}");
    }
    let workspace = Workspace::default();
    workspace.run("new hello --lang c").expect(0, &[]);
    let project_file = fs::read_to_string(workspace.path("hello/kubehook.toml")).unwrap();
    assert!(project_file.contains(&format!("\nsdk = \"{VERSION}\"\n")), "{project_file}");
}

#[test]
fn a_plugin_compiles_against_the_crates() {
    let workspace = with_plugin("rust", "src/lib.rs");
    let mut dependencies = String::new();
    let mut patches = String::new();
    for name in ["kubehook-sdk", "kubehook-workloads"] {
        output_of(toolchain(&workspace, "", "tar -xzf").arg(package(&format!("{name}-VERSION.crate"))));
        assert_holds(&workspace, &format!("{name}-{VERSION}"), "LICENSE", "README.md");
        dependencies += &format!("{name} = '={VERSION}'\n");
        patches += &format!("{name}.path = '{name}-{VERSION}'\n");
    }
    let manifest = format!(
        "package = {{name = 'hello', edition = '2024'}}
        [dependencies]
        serde = {{version = '1', features = ['derive']}}
        {dependencies}
        [patch.crates-io]
        {patches}"
    );
    workspace.save("Cargo.toml", manifest);
    workspace.save("src/lib.rs", fs::read_to_string(workspace.path("src/lib.rs")).unwrap() + USE_OF_WORKLOADS);
    // The workspace's build has downloaded the other crates.
    let mut check = toolchain(&workspace, "", "cargo check --offline --target wasm32-wasip2");
    assert_types_are_found(&mut check, &workspace.path("src/lib.rs"));
}

#[test]
fn a_plugin_imports_the_wheel_and_finds_its_types() {
    let workspace = with_plugin("python", "plugin.py");
    output_of(&mut toolchain(&workspace, "", "python3 -m venv venv"));
    let python = workspace.path("venv/bin/python");
    let run = |arguments: &str| {
        let mut command = std::process::Command::new(&python);
        command.args(arguments.split(' ')).current_dir(workspace.path(""));
        command
    };
    let wheel = package("kubehook-VERSION-py3-none-any.whl");
    output_of(run("-m pip install --no-index --disable-pip-version-check").arg(wheel));
    output_of(&mut run("plugin.py"));
    let installed = output_of(run("-c").arg("import sysconfig; print(sysconfig.get_path('purelib'))"));
    assert_holds(&workspace, &format!("{installed}/kubehook-{VERSION}.dist-info"), "licenses/LICENSE", "METADATA");

    let mut check = toolchain(&workspace, "", "mypy --strict plugin.py --python-executable");
    assert_types_are_found(check.arg(&python), &workspace.path("plugin.py"));
}

#[test]
fn a_plugin_finds_the_types_of_the_npm_tarball() {
    let workspace = with_plugin("js", "plugin.js");
    workspace.save("package.json", json!({"type": "module"}).to_string());
    let mut install = toolchain(&workspace, "", "npm install --offline --no-audit --cache npm-cache");
    output_of(install.arg(package("kubehook-VERSION.tgz")));
    assert_holds(&workspace, "node_modules/kubehook", "LICENSE", "README.md");
    assert!(workspace.path("node_modules/kubehook/lib/index.js").is_file());

    // Without `skipLibCheck`, the package's own declarations are checked too.
    let options = json!({"strict": true, "noEmit": true, "checkJs": true, "module": "nodenext", "skipLibCheck": false});
    workspace.save("tsconfig.json", json!({"compilerOptions": options, "files": ["plugin.js"]}).to_string());
    assert_types_are_found(&mut toolchain(&workspace, "", "tsc"), &workspace.path("plugin.js"));
}

#[test]
fn a_plugin_compiles_against_the_go_module() {
    let workspace = with_plugin("go", "main.go");
    let directives = format!("require kubehook v{VERSION}\nreplace kubehook => example.com/kubehook v{VERSION}");
    workspace.save("go.mod", format!("module hello\ngo 1.26\n{directives}\n"));
    // The build of the tour has downloaded the SDK's one dependency.
    let user_cache = output_of(&mut toolchain(&workspace, "", "go env GOMODCACHE"));
    let proxies = format!("file://{},file://{user_cache}/cache/download", package("go").display());
    let go = |line: &str| {
        let mut command = toolchain(&workspace, "", line);
        command.env("GOPROXY", &proxies).env("GOSUMDB", "off").env("GOMODCACHE", workspace.path(".modules"));
        // With the flags of `kubehook build`, the standard library is found in the build cache.
        command.env("GOFLAGS", "-modcacherw -trimpath").env("GOOS", "wasip1").env("GOARCH", "wasm");
        command
    };
    output_of(&mut go("go mod tidy"));
    assert_holds(&workspace, &format!(".modules/example.com/kubehook@v{VERSION}"), "LICENSE", "README.md");
    let mut build = go("go build -buildvcs=false -buildmode=c-shared -ldflags=-checklinkname=0 -o hello.wasm");
    assert_types_are_found(&mut build, &workspace.path("main.go"));
}

#[test]
fn a_plugin_compiles_against_the_c_archive() {
    let workspace = with_plugin("c", "plugin.c");
    output_of(toolchain(&workspace, "", "tar -xzf").arg(package("kubehook-c-VERSION.tar.gz")));
    let folder = format!("kubehook-c-{VERSION}");
    assert_holds(&workspace, &folder, "LICENSE", "README.md");
    let mut check = toolchain(&workspace, "", &format!("cc -fsyntax-only -Wall -Werror -I{folder} plugin.c"));
    assert_types_are_found(&mut check, &workspace.path("plugin.c"));
}
