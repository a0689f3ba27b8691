//! Translates between the source format and each target's native format.
//!
//! Each module has `encode` beside `decode`, and both read the same descriptor. They are pure, and
//! report what a target cannot express as [`TranslationLoss`] values, which `render` formats.

pub mod document;
pub mod hook;
mod loss;
pub mod marker;
pub mod mcp;
pub mod permission;
pub mod placeholder;
pub mod rule;
pub mod tool;

use serde_json::Value;

pub use self::loss::{
    HookSkipReason, PermissionLoss, PlaceholderLoss, TranslationLoss, VariableFallback,
};

/// A value in a target's native format, and what encoding could not preserve.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Encoded<T> {
    pub value: T,
    pub losses: Vec<TranslationLoss>,
}

/// The value at the path `keys` in `value`, or null.
pub fn get_nested<'a>(value: &'a Value, keys: &[String]) -> &'a Value {
    keys.iter().fold(value, |value, key| &value[key])
}
