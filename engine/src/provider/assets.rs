//! What the engine asks about the code and files that resources are made from, which are kept apart from them.

use async_trait::async_trait;
use backstay_journal::{Physical, Properties};
use serde_json::Value;

use super::{Declared, Failure, Missing};

/// The [unstated](super::unstated) setting for live code that is not what was uploaded last.
pub const CODE: &str = "(Code)";

/// The attribute that notes what a write made of code or a definition, which no read compares with its source.
pub const DEPLOYED: &str = "(deployed)";

/// How the code that a resource runs stands to the source at hand.
pub struct LiveCode {
    pub is_declared: bool,
    /// For the resource's record: that it runs the declared code, or that it does not.
    pub note: Option<Value>,
    /// The properties that name the live code, once it has been [kept](AssetKeeper::keep_code).
    pub copy: Properties,
}

/// Everything that it is given is in clear.
#[async_trait]
pub trait AssetKeeper: Send + Sync {
    /// The assets that `properties` name and that are neither stored nor at hand. Unless `anywhere`, only those of
    /// backstay's or the CDK's stores. Makes no call if they name none.
    async fn lacking(&self, properties: &Properties, anywhere: bool) -> Vec<Missing>;

    /// Whether `value` names an asset that this command has made of a local path.
    fn is_local(&self, value: &Value) -> bool;

    /// Whether code can be read back from a resource of this type.
    fn can_keep(&self, type_name: &str) -> bool;

    /// `None` unless the code can be read back, and its source is at hand. Writes nothing.
    async fn compare_code(&self, declared: Declared<'_>, physical: &Physical) -> Result<Option<LiveCode>, Failure>;

    /// Copies the code that a resource runs to the store, and gives the properties that name the copy.
    async fn keep_code(&self, type_name: &str, physical: &Physical) -> Result<Properties, Failure>;
}
