//! Values that live their own life: they are rotated, uploaded or set by hand, and most cannot be read. One is written
//! only when the template changes it.

use backstay_journal::Properties;
use serde_json::Value;

use super::shape::Kind;
use super::{PropertyPath, Schema};

const CODE: &str = "Code";

/// How the name of a write-only credential ends.
const CREDENTIALS: [&str; 17] = [
    "AccessKey",
    "AccessToken",
    "ApiKey",
    "ApiKeyValue",
    "AuthToken",
    "Credential",
    "Credentials",
    "OauthToken",
    "Password",
    "Passwords",
    "PreSharedKey",
    "PrivateKey",
    "Secret",
    "SecretKey",
    "SecretString",
    "SecretToken",
    "SecretValue",
];

/// Those that no schema gives away.
const LISTED: [(&str, &str); 3] = [
    ("AWS::Events::Connection", "AuthParameters"),
    ("AWS::IAM::User", "LoginProfile"),
    ("AWS::SSM::Parameter", "Value"),
];

impl Schema {
    /// Write-only credentials and code, and what the schema lists under `volatileProperties`.
    pub fn volatile(&self) -> Vec<PropertyPath> {
        let own = self.document["volatileProperties"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let listed = LISTED.iter().filter(|(type_name, _)| *type_name == self.type_name).map(|(_, path)| *path);
        let mut paths: Vec<PropertyPath> = own.chain(listed).map(PropertyPath::parse).collect();
        for path in &self.write_only {
            if path.segments()[0] == CODE {
                paths.push(PropertyPath::parse(CODE));
            } else if self.is_credential(path) {
                paths.push(path.clone());
            }
        }
        paths.sort();
        paths.dedup_by(|inner, outer| inner.is_within(outer));
        paths
    }

    /// The volatile paths at which the two differ.
    pub fn volatile_changes(&self, previous: &Properties, desired: &Properties) -> Vec<PropertyPath> {
        self.volatile().into_iter().filter(|path| path.values(previous) != path.values(desired)).collect()
    }

    /// The volatile properties that an update can leave out. One that is required, or lies in a block, must be sent.
    pub fn omissible(&self) -> Vec<PropertyPath> {
        let is_optional = |name: &String| self.shape().required().all(|required| required != name);
        self.volatile().into_iter().filter(|path| matches!(path.segments(), [name] if is_optional(name))).collect()
    }

    /// The credentials at which the two differ. No read shows what their change overwrites.
    pub(crate) fn credential_changes(&self, previous: &Properties, desired: &Properties) -> Vec<&PropertyPath> {
        let changed = self.write_only.iter().filter(|path| path.values(previous) != path.values(desired));
        changed.filter(|path| self.is_credential(path)).collect()
    }

    /// Gives `previous` the volatile values of `desired`, so that an update between the two writes none.
    pub(crate) fn hold_volatile(&self, previous: &mut Properties, desired: &Properties) {
        self.volatile().iter().for_each(|path| path.copy(desired, previous));
    }

    /// The same, for those that no read shows.
    pub(crate) fn hold_unreadable(&self, previous: &mut Properties, desired: &Properties) {
        let is_unreadable = |path: &&PropertyPath| self.write_only.iter().any(|hidden| hidden.is_within(path));
        self.volatile().iter().filter(is_unreadable).for_each(|path| path.copy(desired, previous));
    }

    /// A switch such as `ManageMasterUserPassword` is none.
    fn is_credential(&self, path: &PropertyPath) -> bool {
        let is_named = path.segments().last().is_some_and(|name| CREDENTIALS.iter().any(|end| name.ends_with(end)));
        is_named && !path.segments().iter().fold(self.shape(), |shape, key| shape.member(key)).is_only(Kind::Boolean)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn volatile(type_name: &str) -> Vec<String> {
        Schema::bundled(type_name).unwrap().volatile().iter().map(ToString::to_string).collect()
    }

    #[test]
    fn credentials_and_code_are_volatile_and_switches_are_not() {
        assert_eq!(volatile("AWS::SecretsManager::Secret"), ["GenerateSecretString", "SecretString"]);
        assert_eq!(volatile("AWS::RDS::DBInstance"), ["MasterUserPassword", "TdeCredentialPassword"]);
        assert_eq!(volatile("AWS::IAM::User"), ["LoginProfile"]);
        assert_eq!(volatile("AWS::Lambda::Function"), ["Code"]);
        assert_eq!(volatile("AWS::Events::Connection"), ["AuthParameters"]);
        assert_eq!(volatile("AWS::DocDB::DBCluster"), ["MasterUserPassword"]);
        assert_eq!(volatile("AWS::SQS::Queue"), [""; 0]);
    }
}
