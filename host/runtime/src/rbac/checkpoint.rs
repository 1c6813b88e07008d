//! The Secrets that hold checkpoints, and the roles that let hosts use them.
//!
//! A host may not create Secrets: with `create` and `get`, it could have a token issued for any service account in
//! the namespace. So the administrator creates them, empty.

use serde_json::{Value, json};

use super::roles::{Roles, Scope, Subject, Target};
use crate::checkpoint::{SECRET_SEGMENTS, SECRET_TYPE, SecretNames};

const MAX_NAME_LENGTH: usize = 253;

/// What the hosts of some shards need to keep their checkpoints in Secrets.
pub struct CheckpointRbac {
    names: SecretNames,
    shards: u32,
}

impl CheckpointRbac {
    /// `shards` is 1 for hosts that are not sharded. It fails if a Secret's name would be too long.
    pub fn new(names: SecretNames, shards: u32) -> Result<Self, String> {
        let longest = names.segment(shards.saturating_sub(1), SECRET_SEGMENTS);
        if longest.len() > MAX_NAME_LENGTH {
            return Err(format!("the name of the Secret {longest} has more than {MAX_NAME_LENGTH} characters"));
        }
        Ok(Self { names, shards })
    }

    /// One Role for each shard, each followed by its binding if there is a `subject`.
    ///
    /// Applying the roles of fewer shards leaves the others in place, so hosts can still read the former shards.
    pub fn roles(&self, name: &str, subject: Option<&Subject>) -> Vec<Value> {
        (0..self.shards).flat_map(|shard| self.shard_role(shard, name, subject)).collect()
    }

    /// Every shard's Secrets. They have no `data` key, so applying them again keeps what a host has written.
    pub fn secrets(&self) -> Vec<Value> {
        let secret = |name: String| {
            let metadata = json!({"name": name, "namespace": self.names.namespace});
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": SECRET_TYPE})
        };
        (0..self.shards).flat_map(|shard| self.names.all(shard)).map(secret).collect()
    }

    fn shard_role(&self, shard: u32, name: &str, subject: Option<&Subject>) -> Vec<Value> {
        let secrets = self.names.all(shard);
        let target = Target::new("", "secrets").named(secrets.iter().map(String::as_str));
        let mut roles = Roles::default();
        roles.allow(&Scope::namespace(&self.names.namespace), &target, ["get", "patch"]);
        let mut manifests = roles.manifests(&format!("{name}-checkpoint-shard-{shard}"), subject);
        for manifest in &mut manifests {
            // The chart has roles of its own for checkpoints, and skips those with this label.
            manifest["metadata"]["labels"] = json!({"app.kubernetes.io/component": "checkpoint"});
        }
        manifests
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_shards(shards: u32) -> CheckpointRbac {
        CheckpointRbac::new(SecretNames::beside_lease("ops", "ours"), shards).unwrap()
    }

    #[test]
    fn the_roles_grant_get_and_patch_on_exactly_the_secrets_which_have_no_data() {
        let rbac = of_shards(3);
        let mut granted = Vec::new();
        for role in rbac.roles("host", None) {
            let [rule] = &role["rules"].as_array().unwrap()[..] else { panic!("{role}") };
            assert_eq!(rule["verbs"], json!(["get", "patch"]));
            granted.extend(rule["resourceNames"].as_array().unwrap().clone());
        }
        let secrets = rbac.secrets();
        assert_eq!(granted.len(), secrets.len());
        for secret in secrets {
            assert!(granted.contains(&secret["metadata"]["name"]), "{secret}");
            assert_eq!(secret.get("data"), None);
        }
    }

    #[test]
    fn a_shards_role_and_binding_do_not_depend_on_the_number_of_shards() {
        let subject = Subject::User("me".to_owned());
        let of_two = of_shards(2).roles("host", Some(&subject));
        let of_three = of_shards(3).roles("host", Some(&subject));
        assert_eq!(of_two, of_three[..4]);
        assert_eq!(of_three[5]["roleRef"]["name"], "host-checkpoint-shard-2");
    }
}
