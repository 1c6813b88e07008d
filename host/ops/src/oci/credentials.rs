//! Finds the registry credentials that `docker login` has stored, or that an image pull Secret holds.

use std::io;
use std::path::PathBuf;

use docker_credential::{CredentialRetrievalError as Error, DockerCredential};
use kubehook_cluster::bounded::{self, MAX_CREDENTIALS_BYTES};
use kubehook_cluster::yaml;
use oci_client::secrets::RegistryAuth;

/// This function blocks, and may run a credential helper.
pub fn find(registry: &str) -> Result<RegistryAuth, String> {
    let folder = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let Some(folder) = folder.or_else(|| Some(std::env::home_dir()?.join(".docker"))) else {
        return Ok(RegistryAuth::Anonymous);
    };
    let path = folder.join("config.json");
    let unusable =
        |problem: &dyn std::fmt::Display| format!("cannot use the credentials in {}: {problem}", path.display());
    let bytes = match bounded::read_file(&path, MAX_CREDENTIALS_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(RegistryAuth::Anonymous),
        read => read.map_err(|error| unusable(&error))?,
    };
    let text = yaml::decode(&bytes).map_err(|error| unusable(&error))?;
    // Docker stores the credentials for Docker Hub under an old URL.
    let old_url = (registry == "docker.io").then_some("https://index.docker.io/v1/");
    for server in old_url.into_iter().chain([registry]).filter(|_| !text.trim().is_empty()) {
        return match docker_credential::get_credential_from_reader(text.as_bytes(), server) {
            Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
            Ok(DockerCredential::IdentityToken(_)) => {
                Err(unusable(&"they are an identity token; log in with a user name and a password or access token"))
            }
            Err(Error::NoCredentialConfigured) => continue,
            Err(Error::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => continue,
            // What a helper prints may be secret.
            Err(Error::HelperFailure { helper, .. }) => Err(unusable(&format!("the helper `{helper}` failed"))),
            Err(Error::HelperCommunicationError) => {
                Err(unusable(&"the credential helper that it names cannot be run; is it on the PATH?"))
            }
            Err(Error::ConfigReadError) => Err(unusable(&"it is not the JSON that Docker writes")),
            Err(error) => Err(unusable(&error)),
        };
    }
    Ok(RegistryAuth::Anonymous)
}
