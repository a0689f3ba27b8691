//! The documented input limits. Exceeding one is an error that names the limit.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// A Markdown, JSON or TOML file.
pub const TEXT_FILE_BYTES: usize = 8 * MIB;
pub const SUPPORTING_FILE_BYTES: usize = 64 * MIB;
pub const FRONTMATTER_BYTES: usize = 64 * KIB;
/// The nesting depth of any structured input.
pub const NESTING_DEPTH: usize = 64;
pub const GLOBS_PER_RULE: usize = 64;
pub const GLOB_CHARACTERS: usize = 512;
/// Patterns of one rule after brace expansion.
pub const EXPANDED_PATTERNS: usize = 1024;
pub const SOURCE_FILES: usize = 100_000;
pub const SCANNED_PATHS: usize = 2_000_000;
pub const DIRECTORY_DEPTH: usize = 128;
/// All instruction text in one scan.
pub const SCANNED_TEXT_BYTES: usize = 512 * MIB;
/// A baseline or a saved plan.
pub const STORED_FILE_BYTES: usize = 256 * MIB;
pub const FINDINGS: usize = 100_000;
/// Hooks, permission rules or ignored paths in one file. Comparing rules takes quadratic time.
pub const POLICY_ITEMS: usize = 5_000;
