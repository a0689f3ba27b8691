//! The names of a run's temporary files.

pub const TEMPORARY_PREFIX: &str = ".ruleform-";
pub const TEMPORARY_SUFFIX: &str = ".tmp";

pub fn create_temporary_name_builder() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX);
    builder
}
