//! Recognises Helm's charts, and the comments in its output that name a template.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kubehook_capabilities::FindingResult;
use kubehook_cluster::manifests::Origin;
use kubehook_cluster::{bounded, yaml};
use memchr::memmem;
use serde::Deserialize;

use super::not_rendered;
use crate::check::audit::{Location, Subject};
use crate::check::paths;

const CHART_FILE: &str = "Chart.yaml";
const MAX_CHART_FILE_BYTES: u64 = 1 << 20;

/// The charts among the input, by their absolute folders.
#[derive(Default)]
pub struct Charts(BTreeSet<PathBuf>);

impl Charts {
    /// Whether only Helm can read this file. If so, its chart is noted.
    pub fn claim(&mut self, file: &Path, text: &str) -> bool {
        let is_chart_file = file.ends_with(CHART_FILE);
        if !is_chart_file && memmem::find(text.as_bytes(), b"{{").is_none() {
            return false;
        }
        let file = paths::absolute(file);
        let Some(mut chart) = (if is_chart_file { file.parent() } else { chart_around(&file, "templates") }) else {
            return false;
        };
        // A subchart is rendered with its parent.
        while let Some(parent) = chart_around(chart, "charts") {
            chart = parent;
        }
        self.0.insert(chart.to_owned());
        true
    }

    /// An error for each chart, unless some of the objects at `locations` were rendered from it.
    pub fn into_unrendered(self, locations: &[Location]) -> Vec<Subject> {
        let piped = locations.iter().filter(|location| location.other_template().is_none());
        let rendered: HashSet<_> = piped.filter_map(|location| location.template.as_ref()?.split('/').next()).collect();
        let files = self.0.into_iter().map(|chart| paths::normalized(chart.join(CHART_FILE)));
        let unrendered = files.filter(|file| {
            read_chart(file).is_none_or(|chart| !rendered.contains(&*chart.name) && chart.r#type != "library")
        });
        let what = "the Helm chart is not rendered, so its templates are not evaluated";
        unrendered.map(|file| not_rendered(&file, FindingResult::Error, what, "helm template")).collect()
    }
}

/// The chart that has `path` somewhere in its folder called `part`.
fn chart_around<'a>(path: &'a Path, part: &str) -> Option<&'a Path> {
    let parents = path.ancestors().skip(1).filter(|folder| folder.ends_with(part)).filter_map(Path::parent);
    parents.into_iter().find(|chart| chart.join(CHART_FILE).is_file())
}

#[derive(Deserialize)]
struct Chart {
    name: String,
    #[serde(default)]
    r#type: String,
}

fn read_chart(file: &Path) -> Option<Chart> {
    let bytes = bounded::read_file(file, MAX_CHART_FILE_BYTES).ok()?;
    yaml::documents(&yaml::decode(&bytes).ok()?).ok()?.pop()
}

/// The template of each document in Helm's output.
pub struct SourceComments {
    /// The line on which each document starts, with its template if it names one.
    documents: Vec<(u64, Option<Arc<str>>)>,
    is_piped: bool,
}

impl SourceComments {
    pub fn of(text: &str, is_piped: bool) -> Self {
        const COMMENT: &str = "# Source: ";
        let mut documents = Vec::new();
        if memmem::find(text.as_bytes(), COMMENT.as_bytes()).is_some() {
            let mut starts_document = true;
            for (line, number) in text.lines().zip(1..) {
                if starts_document {
                    let template = line.strip_prefix(COMMENT).map(str::trim);
                    // Other comments that start so name a web page.
                    let template = template.filter(|path| path.contains("/templates/") || path.contains("/crds/"));
                    documents.push((number, template.filter(|path| !path.contains("://")).map(Arc::from)));
                }
                starts_document = line.starts_with("---");
            }
        }
        Self { documents, is_piped }
    }

    /// Adds the template. For piped input it is the file too, since nobody can open a line of a pipe.
    pub fn locate(&self, location: Location) -> Location {
        let before = self.documents.partition_point(|(line, _)| *line <= location.origin.line);
        match self.documents[..before].last().and_then(|(_, template)| template.clone()) {
            Some(file) if self.is_piped => {
                Location { template: Some(Arc::clone(&file)), origin: Origin { file, line: 1 }, ..location }
            }
            template => Location { template, ..location },
        }
    }
}
