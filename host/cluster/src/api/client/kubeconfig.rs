//! Reads, merges and checks kubeconfig files by client-go's rules. An error names a key, and never quotes its value.
//!
//! Unlike in client-go, a value of the wrong type is ignored in a cluster or a user that is not used.

use std::io;
use std::path::{Path, PathBuf};

use kube::config::{AuthInfo, Cluster};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::bounded::{self, MAX_CREDENTIALS_BYTES};
use crate::yaml;

/// The keys of a cluster or a user that hold a path, which is relative to their file.
const PATH_KEYS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// What one context says.
pub struct Profile {
    pub context: String,
    pub namespace: String,
    pub cluster: Cluster,
    pub user: AuthInfo,
}

/// Files in order of precedence. The first that has a name decides that whole entry.
#[derive(Default)]
pub struct Kubeconfigs(Vec<File>);

struct File {
    folder: PathBuf,
    content: Value,
}

impl Kubeconfigs {
    /// Adds a file after the others.
    pub fn read(&mut self, path: &Path) -> io::Result<()> {
        let bytes = bounded::read_file(path, MAX_CREDENTIALS_BYTES)?;
        let content = yaml::decode(&bytes).and_then(|text| yaml::first_document(&text)).map_err(io::Error::other)?;
        check_shape(&content).map_err(io::Error::other)?;
        let folder = std::path::absolute(path)?.with_file_name("");
        self.0.push(File { folder, content });
        Ok(())
    }

    /// Whether no file has a context, or names one as current.
    pub fn is_empty(&self) -> bool {
        self.context_names().is_empty() && self.current_context().is_none()
    }

    /// The context of this name, or else the current one.
    pub fn profile(&self, context: Option<&str>) -> Result<Profile, String> {
        let known = self.context_names();
        let name = match context.filter(|name| !name.is_empty()).or(self.current_context()) {
            Some(name) if known.contains(&name) => name,
            _ if known.is_empty() => return Err("it has no contexts".to_owned()),
            Some(name) => return Err(format!("it has no context `{name}`, only {}", known.join(", "))),
            None => return Err(format!("it has no current-context; choose one of {}", known.join(", "))),
        };
        let context = self.entry("context", name).unwrap_or_default();
        let text = |key: &str| context.get(key).and_then(Value::as_str);
        let cluster_name = text("cluster").unwrap_or_default();
        let missing = || format!("context `{name}` names the cluster `{cluster_name}`, which it does not have");
        let cluster = typed(self.entry("cluster", cluster_name).ok_or_else(missing)?);
        let cluster =
            cluster.and_then(check_cluster).map_err(|problem| format!("cluster `{cluster_name}`: {problem}"))?;
        // A user that does not exist is anonymous.
        let user_name = text("user").unwrap_or_default();
        let user = typed(self.entry("user", user_name).unwrap_or_default());
        let user = user.and_then(check_user).map_err(|problem| format!("user `{user_name}`: {problem}"))?;
        Ok(Profile {
            context: name.to_owned(),
            namespace: text("namespace").unwrap_or("default").to_owned(),
            cluster,
            user,
        })
    }

    fn current_context(&self) -> Option<&str> {
        self.0.iter().filter_map(|file| file.content["current-context"].as_str()).find(|name| !name.is_empty())
    }

    fn context_names(&self) -> Vec<&str> {
        self.0.iter().flat_map(|file| entries(&file.content, "context")).map(name_of).collect()
    }

    /// The `cluster`, `user` or `context` of this name, with absolute paths.
    fn entry(&self, what: &str, name: &str) -> Option<Map<String, Value>> {
        let (file, named) = self
            .0
            .iter()
            .find_map(|file| Some((file, entries(&file.content, what).find(|named| name_of(named) == name)?)))?;
        let mut entry = without_unset(&named[what]);
        for (key, value) in &mut entry {
            match key.as_str() {
                key if PATH_KEYS.contains(&key) => make_absolute(value, &file.folder),
                "exec" | "auth-provider" if value.is_object() => *value = without_unset(value).into(),
                "extensions" if let Value::Array(list) = value => list.retain(|named| named.get("extension").is_some()),
                _ => {}
            }
        }
        let command = entry.get_mut("exec").and_then(|exec| exec.get_mut("command"));
        // A command with no slash is looked for on the PATH.
        if let Some(command) = command.filter(|command| command.as_str().is_some_and(|text| text.contains('/'))) {
            make_absolute(command, &file.folder);
        }
        Some(entry)
    }
}

fn entries<'a>(content: &'a Value, what: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    content[format!("{what}s")].as_array().into_iter().flatten()
}

fn name_of(named: &Value) -> &str {
    named["name"].as_str().unwrap_or_default()
}

fn check_shape(content: &Value) -> Result<(), String> {
    let is_unset_or = |key: &str, wanted: &str| content[key].is_null() || content[key] == "" || content[key] == wanted;
    if !(content.is_null() || content.is_object()) || !is_unset_or("kind", "Config") || !is_unset_or("apiVersion", "v1")
    {
        return Err("it is not a kubeconfig, which is a map with `kind: Config` and `apiVersion: v1`".to_owned());
    }
    for what in ["cluster", "user", "context"] {
        let list = &content[format!("{what}s")];
        if !list.is_null() && !list.is_array() {
            return Err(format!("`{what}s` should be a list"));
        }
        let mut names = std::collections::HashSet::new();
        if let Some(name) = entries(content, what).map(name_of).find(|name| !names.insert(*name)) {
            return Err(format!("two {what}s have the name `{name}`"));
        }
    }
    Ok(())
}

/// To client-go, null and the empty string are the same as no value.
fn without_unset(map: &Value) -> Map<String, Value> {
    let set = map.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null() && *value != "");
    set.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn make_absolute(path: &mut Value, folder: &Path) {
    if let Value::String(text) = path {
        *text = folder.join(&*text).to_string_lossy().into_owned();
    }
}

/// The error of serde would quote the value, so the key is found by reading each alone.
fn typed<T: DeserializeOwned>(entry: Map<String, Value>) -> Result<T, String> {
    serde_json::from_value(entry.clone().into()).map_err(|_| {
        let wrong = entry.iter().find(|(key, value)| serde_json::from_value::<T>(json!({*key: value})).is_err());
        format!("`{}` has a value of the wrong type", wrong.map_or("", |(key, _)| key))
    })
}

fn check_cluster(cluster: Cluster) -> Result<Cluster, String> {
    let has_file = cluster.certificate_authority.is_some();
    let has_data = cluster.certificate_authority_data.is_some();
    refuse_if(cluster.server.is_none(), "it has no `server`")?;
    refuse_if(has_file && has_data, "keep only one of `certificate-authority` and `certificate-authority-data`")?;
    Ok(cluster)
}

fn check_user(user: AuthInfo) -> Result<AuthInfo, String> {
    let has_basic = user.username.is_some() || user.password.is_some();
    refuse_if(
        user.token.is_some() && has_basic || user.token_file.is_some() && user.username.is_some(),
        "keep either the token, or `username` and `password`",
    )?;
    if user.client_certificate.is_some() || user.client_certificate_data.is_some() {
        refuse_if(
            user.client_certificate.is_some() && user.client_certificate_data.is_some(),
            "keep only one of `client-certificate` and `client-certificate-data`",
        )?;
        refuse_if(
            user.client_key.is_some() == user.client_key_data.is_some(),
            "a client certificate needs exactly one of `client-key` and `client-key-data`",
        )?;
    }
    refuse_if(user.exec.is_some() && user.auth_provider.is_some(), "keep only one of `exec` and `auth-provider`")?;
    user.exec.iter().try_for_each(super::exec::check)?;
    let has_details = user.impersonate_uid.is_some()
        || user.impersonate_groups.as_ref().is_some_and(|groups| !groups.is_empty())
        || user.impersonate_user_extra.as_ref().is_some_and(|extra| !extra.is_empty());
    refuse_if(has_details && user.impersonate.is_none(), "`as-uid`, `as-groups` and `as-user-extra` need `as`")?;
    Ok(user)
}

fn refuse_if(is_wrong: bool, problem: &str) -> Result<(), String> {
    if is_wrong { Err(problem.to_owned()) } else { Ok(()) }
}
