//! A format-independent diff of the children of two containers.

use std::collections::HashSet;

use serde_json::{Map, Value};

/// A member of an object, or an element of a list, which has no key.
pub type Child<'a> = (Option<&'a str>, &'a Value);

pub struct ChildDiff<'a> {
    /// Each old child in order, with its new value; `None` if it is removed.
    pub existing: Vec<(Child<'a>, Option<&'a Value>)>,
    pub added: Vec<Child<'a>>,
}

impl<'a> ChildDiff<'a> {
    /// Returns `None` unless `old` and `new` are both objects or both lists.
    pub fn compute(old: &'a Value, new: &'a Value) -> Option<Self> {
        match (old, new) {
            (Value::Object(old), Value::Object(new)) => Some(Self::diff_objects(old, new)),
            (Value::Array(old), Value::Array(new)) => Some(Self::diff_lists(old, new)),
            _ => None,
        }
    }

    /// Members can only be added at the end, so those that must follow a new one are added again.
    fn diff_objects(old: &'a Map<String, Value>, new: &'a Map<String, Value>) -> Self {
        let mut rest = new.iter().peekable();
        let mut successor = |key| rest.next_if(|(next, _)| *next == key).map(|(_, value)| value);
        let existing =
            old.iter().map(|(key, value)| ((Some(&**key), value), successor(key))).collect();
        Self { existing, added: rest.map(|(key, value)| (Some(&**key), value)).collect() }
    }

    fn diff_lists(old: &'a [Value], new: &'a [Value]) -> Self {
        let (in_old, in_new): (HashSet<_>, HashSet<_>) =
            (old.iter().collect(), new.iter().collect());
        let mut rest = new.iter().peekable();
        let mut successor = |value: &'a Value| {
            rest.next_if(|next| {
                *next == value || !(in_new.contains(value) || in_old.contains(next))
            })
        };
        let existing = old.iter().map(|value| ((None, value), successor(value))).collect();
        Self { existing, added: rest.map(|value| (None, value)).collect() }
    }
}
