//! Which keys of an image pull Secret cover a repository, by the kubelet's rules.

use wildmatch::WildMatch;

/// The keys that cover this repository, with the most specific first.
pub fn covering<'a>(keys: impl IntoIterator<Item = &'a str>, registry: &str, repository: &str) -> Vec<&'a str> {
    let mut found: Vec<_> = keys.into_iter().filter(|key| covers(key, registry, repository)).collect();
    found.sort_by_key(|key| std::cmp::Reverse(host_and_path(key)));
    found
}

fn covers(key: &str, registry: &str, repository: &str) -> bool {
    let (host, path) = host_and_path(key);
    let host = if host == "index.docker.io" { "docker.io" } else { host };
    let (patterns, port) = labels_and_port(host);
    let (labels, registry_port) = labels_and_port(registry);
    port == registry_port
        && patterns.len() == labels.len()
        && patterns.iter().zip(labels).all(|(pattern, label)| WildMatch::new(pattern).matches(label))
        && repository.starts_with(path)
}

/// A scheme means nothing, and neither does the version of the registry's API.
fn host_and_path(key: &str) -> (&str, &str) {
    let key = key.strip_prefix("https://").or(key.strip_prefix("http://")).unwrap_or(key);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    (host, path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path))
}

fn labels_and_port(host: &str) -> (Vec<&str>, &str) {
    let (name, port) = host.split_once(':').unwrap_or((host, ""));
    (name.split('.').collect(), port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_needs_the_port_as_many_labels_and_the_start_of_the_path() {
        let keys = [
            "*.example.com",
            "https://eu.example.com/v2/",
            "eu.example.com/team",
            "http://eu.example.com/v1/team/log",
            "eu.example.com/other",
            "eu.example.com:5000",
            "*.com",
            "example.com",
            "eu.example.com.example.net",
        ];
        assert_eq!(
            covering(keys, "eu.example.com", "team/log"),
            ["http://eu.example.com/v1/team/log", "eu.example.com/team", "https://eu.example.com/v2/", "*.example.com"]
        );
        assert_eq!(covering(keys, "eu.example.com:5000", "team/log"), ["eu.example.com:5000"]);
        assert_eq!(covering(["https://index.docker.io/v1/"], "docker.io", "team/log").len(), 1);
    }
}
