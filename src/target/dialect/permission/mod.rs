//! Permission rules in one target's settings. An inexact encoding is always the stricter one.

mod decode;
mod encode;
mod pattern;
mod rule_set;
mod subject;
#[cfg(test)]
mod tests;

pub use self::decode::{NativeRule, decode, list_rules};
pub use self::encode::{encode, find_extra_grant, find_withheld_grant};
pub use self::rule_set::encode_rule_set;
pub use self::subject::{Subject, wildcard_matches};
