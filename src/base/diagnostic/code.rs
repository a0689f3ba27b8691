//! Every diagnostic code. `docs/diagnostics.md` is generated from this table.

macro_rules! diagnostic_codes {
    ($($variant:ident = $name:literal: $summary:literal,)*) => {
        /// The kind of a [`Diagnostic`](super::Diagnostic). Its name is stable across releases.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum DiagnosticCode {
            $(#[doc = $summary] $variant,)*
        }

        impl DiagnosticCode {
            /// Each code with its summary, sorted by name.
            #[cfg(test)]
            pub(crate) const SUMMARIES: &[(Self, &str)] = &[$((Self::$variant, $summary),)*];

            /// The kebab-case name that reports show, such as `path-collision`.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

/// Lets [`Diagnostic::code`](super::Diagnostic::code) be compared with a variant.
impl PartialEq<DiagnosticCode> for &str {
    fn eq(&self, code: &DiagnosticCode) -> bool {
        *self == code.as_str()
    }
}

diagnostic_codes! {
    AlreadyInitialised = "already-initialised": "`init` found an existing project",
    AmbiguousStep = "ambiguous-step": "A command and a skill have the name that `prompt` was given",
    ApprovalWithheld = "approval-withheld": "An imported approval would grant more in this agent, so it does not get it",
    Blocked = "blocked": "A blocked file stops the whole run",
    BrokenImport = "broken-import": "An `@` import names a missing file",
    BrokenLink = "broken-link": "A link names a missing file",
    BrokenSymlink = "broken-symlink": "A symlink has no destination",
    ByteOrderMark = "byte-order-mark": "An output has a byte order mark that its source lacks",
    CannotAdopt = "cannot-adopt": "A hand edit cannot be mapped to one source",
    CannotTakeOver = "cannot-take-over": "An original is neither a file nor a symlink inside the project",
    ChangedMeanwhile = "changed-meanwhile": "A file changed between the plan and the write",
    CheckFailed = "check-failed": "The judge failed a check",
    ConflictMarkers = "conflict-markers": "A file has an unresolved merge conflict",
    ConflictingKeys = "conflicting-keys": "Two keys that exclude each other are both set",
    Contradiction = "contradiction": "Two instructions for one agent disagree",
    CoverageLapsed = "coverage-lapsed": "The file that enforced a check has changed, so the check is judged again",
    DamagedRecord = "damaged-record": "The state or the lock file is partly unreadable",
    DamagedState = "damaged-state": "The state is not a usable database",
    DeadGlob = "dead-glob": "A glob matches no file",
    Declined = "declined": "The confirmation was declined",
    DryRun = "dry-run": "The config has `dry_run = true`",
    DuplicateHeading = "duplicate-heading": "A file that is merged by heading has one heading twice",
    DuplicateKey = "duplicate-key": "A key is set twice",
    DuplicateName = "duplicate-name": "Two documents of one type have the same name",
    EmptyConfig = "empty-config": "The config has no key",
    EmptyPrompt = "empty-prompt": "`prompt` was given nothing to print",
    FileTooLarge = "file-too-large": "An input file exceeds its size limit",
    GeneratedFileDiffers = "generated-file-differs": "Another tool's output has text that its sources lack",
    GhFailed = "gh-failed": "The `gh` program failed",
    GitFailed = "git-failed": "The `git` program failed",
    IgnoredSource = "ignored-source": "Git ignores a source, so it is skipped",
    ImportNarrowed = "import-narrowed": "A file that was always imported will load only under its own condition",
    InSubmodule = "in-submodule": "An output path is inside a submodule, so it is not written",
    InvalidActivation = "invalid-activation": "An activation lacks the key that it needs",
    InvalidCandidates = "invalid-candidates": "The file given to `--candidates` has the wrong shape",
    InvalidComments = "invalid-comments": "The file given to `--comments` has the wrong shape",
    InvalidDescriptor = "invalid-descriptor": "A project's target descriptor is invalid",
    InvalidEncoding = "invalid-encoding": "A file is not UTF-8 or UTF-16 text",
    InvalidFrontmatter = "invalid-frontmatter": "Frontmatter does not parse, or has a value of the wrong type",
    InvalidGlob = "invalid-glob": "A glob does not parse",
    InvalidHook = "invalid-hook": "A hook has the wrong shape",
    InvalidJson = "invalid-json": "A JSON file does not parse",
    InvalidName = "invalid-name": "A name has characters that are not allowed",
    InvalidPath = "invalid-path": "A path is not a valid project path",
    InvalidPermission = "invalid-permission": "A permission rule does not parse",
    InvalidPins = "invalid-pins": "`sources.lock` does not parse",
    InvalidPlan = "invalid-plan": "A file is not a saved plan",
    InvalidServer = "invalid-server": "An MCP server has the wrong shape",
    InvalidSettings = "invalid-settings": "An editor's settings file does not parse",
    InvalidSource = "invalid-source": "A `[sources.NAME]` table is invalid",
    InvalidToml = "invalid-toml": "A TOML file does not parse",
    InvalidValue = "invalid-value": "A value has the wrong type or is out of range",
    InvisibleUnicode = "invisible-unicode": "Text has invisible characters",
    Io = "io": "A file operation failed",
    JudgeFailed = "judge-failed": "The judge gave no verdict for one check",
    JudgeModified = "judge-modified": "The change under review modifies the judge's own file",
    JudgeNotIsolated = "judge-not-isolated": "The temporary directory is inside the repository",
    KeptRestricted = "kept-restricted": "A restricted subagent or server was imported for its own agent only",
    LayerContradiction = "layer-contradiction": "Two layers disagree",
    LeftInTheWay = "left-in-the-way": "A file that was not imported will block an output",
    LegacyHooks = "legacy-hooks": "Hooks have stdagent's flat shape, so they are not written",
    LimitExceeded = "limit-exceeded": "An input exceeds a stated limit",
    LiteralSecret = "literal-secret": "A value looks like a credential",
    LoadedTwice = "loaded-twice": "An agent loads the same text twice",
    LockClaimIgnored = "lock-claim-ignored": "The lock file lists a path that no target generates",
    LostBackup = "lost-backup": "The state's copy of a file is damaged",
    MirrorMismatch = "mirror-mismatch": "Two outputs that must be equal are formatted differently",
    MissingCoverage = "missing-coverage": "An important file has no scoped rule",
    MissingGuidelines = "missing-guidelines": "A mandatory guidelines file is missing",
    MissingSettingsPath = "missing-settings-path": "A setting names a missing path",
    NeedsConfirmation = "needs-confirmation": "The change needs `--yes`, since there is no terminal",
    NewerFormat = "newer-format": "A later release wrote this file",
    NoHome = "no-home": "The home directory is unknown",
    NoJudge = "no-judge": "There are checks to run and no judge",
    NoNewCheck = "no-new-check": "`review --try` found no uncommitted check",
    NoProject = "no-project": "There is no project here",
    NoSuchFolder = "no-such-folder": "The directory given to `-C` cannot be entered",
    NoSuchItem = "no-such-item": "`--leave-out` names a number that is not listed",
    NotAnOutput = "not-an-output": "`adopt` was given a path that ruleform did not write",
    NotLoaded = "not-loaded": "No agent loads this instruction file",
    NothingToExtend = "nothing-to-extend": "A document extends one that does not exist",
    NothingToImport = "nothing-to-import": "The tool given to `--from` has no files here",
    NothingToUndo = "nothing-to-undo": "The history has no such run",
    OriginNotFound = "origin-not-found": "The change that a check came from is not in this clone",
    OrphanedAgent = "orphaned-agent": "No agent discovers this subagent file",
    OrphanedPrompt = "orphaned-prompt": "No agent discovers this prompt file, or it names an undefined agent",
    OtherProfile = "other-profile": "The run to undo used another value of a home variable",
    OutputInSources = "output-in-sources": "An output path is among the sources",
    OutputRefused = "output-refused": "An output file would replace an existing file",
    OutputsIgnored = "outputs-ignored": "Another tool's ignore block hides the generated files from git",
    OutsideProject = "outside-project": "A path is not inside the project",
    OutsideSparseCheckout = "outside-sparse-checkout": "A file that must change is outside the sparse checkout",
    OverBudget = "over-budget": "Text exceeds a limit in `[budget]`",
    PathCollision = "path-collision": "Two sources need different content at one path",
    PersonalNotIgnored = "personal-not-ignored": "Git could commit a personal output",
    PlanFromOtherVersion = "plan-from-other-version": "Another version of ruleform saved the plan",
    ProgramFailed = "program-failed": "An external program failed",
    ProjectOnly = "project-only": "The command does not support `--global`",
    ReviewIncomplete = "review-incomplete": "Some checks have no verdict",
    SettingsPathOutside = "settings-path-outside": "A setting names a path outside the repository",
    SizeLimit = "size-limit": "An agent truncates a file at its size limit",
    SourceMismatch = "source-mismatch": "A git source's files do not match its pin",
    SourceNotAllowed = "source-not-allowed": "A source's servers, hooks or approvals need `allow`",
    SourceOutsideProject = "source-outside-project": "A source path leaves the project",
    SourceUnavailable = "source-unavailable": "A named source cannot be loaded",
    StaleMention = "stale-mention": "Text names a path that the import moves",
    StalePlan = "stale-plan": "A source or a file has changed since the plan was saved",
    StateFailed = "state-failed": "The state cannot be read or written",
    StateIsSymlink = "state-is-symlink": "The state's path is a symlink",
    StateNotIgnored = "state-not-ignored": "The ignore file for private paths is not a regular file",
    StrictDelivery = "strict-delivery": "The plan has a delivery fault, and `--strict-delivery` is set",
    SymlinkOutside = "symlink-outside": "A symlink leaves the repository",
    SymlinkedRoot = "symlinked-root": "The directory to scan is a symlink",
    TakeoverExpired = "takeover-expired": "The sources no longer hold the text of an imported original",
    TargetNotEnabled = "target-not-enabled": "`--target` names a target that the config does not enable",
    TokenRefused = "token-refused": "A source's token is not sent to its host",
    TrackedAsSymlink = "tracked-as-symlink": "Git still tracks an output as a symlink",
    UnclosedFrontmatter = "unclosed-frontmatter": "Frontmatter has no closing `---`",
    UneditableFile = "uneditable-file": "An entry cannot be edited without changing other content",
    UnknownCheck = "unknown-check": "No check has this name",
    UnknownDocument = "unknown-document": "`disable` names a document that no source supplies",
    UnknownEvent = "unknown-event": "A hook names an unknown event",
    UnknownEvidence = "unknown-evidence": "A candidate cites evidence that does not exist",
    UnknownFile = "unknown-file": "A path is not an instruction file",
    UnknownKey = "unknown-key": "A key is not part of the format",
    UnknownLanguage = "unknown-language": "No guidelines exist for this language",
    UnknownRevision = "unknown-revision": "Git does not know this revision",
    UnknownSource = "unknown-source": "No source has this name",
    UnknownStep = "unknown-step": "No command or skill has this name",
    UnknownTarget = "unknown-target": "No target has this name",
    UnportableName = "unportable-name": "A name is not valid on every system",
    UnportableOutput = "unportable-output": "An output path is not valid on every system",
    UnreadFile = "unread-file": "A file in the sources is not read",
    UnreadableLock = "unreadable-lock": "The lock file is not a regular file within the size limit",
    UnreadablePath = "unreadable-path": "A path cannot be read, so the scan is incomplete",
    UnreadableSharedFile = "unreadable-shared-file": "A shared file does not parse",
    UnreadableSource = "unreadable-source": "A source file cannot be read",
    UnstagedOutput = "unstaged-output": "The commit lacks an output, or has a stale one",
    UnsupportedPattern = "unsupported-pattern": "A profile does not support this glob",
    UnsupportedVersion = "unsupported-version": "The config or `sources.lock` has an unknown version",
    UnusableBaseline = "unusable-baseline": "A baseline does not match this scan",
    WriteFailed = "write-failed": "A write failed",
    WrongContainer = "wrong-container": "A shared file has another type of value where ruleform's entries go",
}
