//! Finds the registry credentials that `docker login` has stored, or that an image pull Secret holds.

use std::io;
use std::path::PathBuf;

use docker_credential::{CredentialRetrievalError as Error, DockerCredential};
use kubehook_cluster::bounded::{self, MAX_CREDENTIALS_BYTES};
use kubehook_cluster::yaml;
use oci_client::secrets::RegistryAuth;
use serde_json::{Value, json};

use super::secret_keys;

/// The credentials to try, in order. This function blocks, and may run a credential helper.
///
/// A helper's output has no size limit, since the user has configured that program.
pub fn find(registry: &str, repository: &str) -> Result<Vec<RegistryAuth>, String> {
    let folder = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let Some(folder) = folder.or_else(|| Some(std::env::home_dir()?.join(".docker"))) else {
        return Ok(Vec::new());
    };
    let path = folder.join("config.json");
    let unusable =
        |problem: &dyn std::fmt::Display| format!("cannot use the credentials in {}: {problem}", path.display());
    let bytes = match bounded::read_file(&path, MAX_CREDENTIALS_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        read => read.map_err(|error| unusable(&error))?,
    };
    let text = yaml::decode(&bytes).map_err(|error| unusable(&error))?;
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let config = without_empty_fields(serde_json::from_str(&text).unwrap_or_default());
    look_up(&config, &servers_for(&config, registry, repository)).map_err(|problem| unusable(&problem))
}

/// Docker takes an empty field of an entry for none.
fn without_empty_fields(mut config: Value) -> Value {
    let auths = config.get_mut("auths").and_then(Value::as_object_mut);
    let entries = auths.into_iter().flat_map(|auths| auths.values_mut()).filter_map(Value::as_object_mut);
    entries.for_each(|entry| entry.retain(|_, value| value != ""));
    config
}

/// The names under which a repository's credentials may be stored, with the most specific first.
fn servers_for<'a>(config: &'a Value, registry: &'a str, repository: &str) -> Vec<&'a str> {
    let keys = config["auths"].as_object().into_iter().flat_map(|auths| auths.keys()).map(String::as_str);
    let mut servers = secret_keys::covering(keys, registry, repository);
    // Docker stores the credentials for Docker Hub under an old URL.
    let own_name = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    for name in [own_name, registry] {
        if !servers.contains(&name) {
            servers.push(name);
        }
    }
    servers
}

/// The distinct credentials of these servers. A problem with one counts only if none has any.
fn look_up(config: &Value, servers: &[&str]) -> Result<Vec<RegistryAuth>, String> {
    // Docker asks a store first, and the library asks it last. So the library gets each part alone.
    let helpers = json!({"credsStore": config["credsStore"], "credHelpers": config["credHelpers"]});
    let entries = if config.is_object() { json!({"auths": config["auths"]}) } else { Value::Null };
    let parts = [helpers.to_string(), entries.to_string()];
    let mut found = Vec::new();
    let mut first_problem = None;
    for server in servers {
        for part in &parts {
            match stored_for(server, part) {
                Ok(credentials) => found.extend(credentials.filter(|credentials| !found.contains(credentials))),
                Err(problem) => first_problem = first_problem.or(Some(problem)),
            }
        }
    }
    match first_problem {
        Some(problem) if found.is_empty() => Err(problem),
        _ => Ok(found),
    }
}

fn stored_for(server: &str, config: &str) -> Result<Option<RegistryAuth>, String> {
    match docker_credential::get_credential_from_reader(config.as_bytes(), server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(Some(RegistryAuth::Basic(user, password))),
        Ok(DockerCredential::IdentityToken(_)) => {
            Err("they are an identity token; log in with a user name and a password or access token".to_owned())
        }
        Err(Error::NoCredentialConfigured) => Ok(None),
        Err(Error::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => Ok(None),
        // What a helper prints may be secret.
        Err(Error::HelperFailure { helper, .. }) => Err(format!("the helper `{helper}` failed")),
        Err(Error::HelperCommunicationError) => {
            Err("the credential helper that it names cannot be run; is it on the PATH?".to_owned())
        }
        Err(Error::ConfigReadError) => Err("it is not the JSON that Docker writes".to_owned()),
        Err(error) => Err(error.to_string()),
    }
}
