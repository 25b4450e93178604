//! What a provider says of a function that takes a lock.

use serde::{Deserialize, Serialize};

use super::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Locking {
    /// The result that means that it has the lock, if that is not 0.
    #[serde(skip_serializing_if = "is_default")]
    pub success: Option<i64>,
    /// The alias's arguments, and the values with which it waits with no time limit.
    #[serde(skip_serializing_if = "is_default")]
    pub forever: Vec<(String, i64)>,
    /// Whether its locks have an owner, who alone may release them.
    #[serde(skip_serializing_if = "is_default")]
    pub mutex: bool,
}
