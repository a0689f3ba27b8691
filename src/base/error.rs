//! The error type of every fallible operation.

use crate::base::diagnostic::Diagnostic;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Invalid input or a failed operation, with every diagnostic.
    #[error("{}", join_messages(.0))]
    Invalid(Vec<Diagnostic>),
    /// A valid request was rejected, such as applying a stale saved plan.
    #[error("{}", join_messages(.0))]
    Refused(Vec<Diagnostic>),
    /// A limit or an unreadable path left a scan incomplete, so it has no result.
    #[error("{}", join_messages(.0))]
    Incomplete(Vec<Diagnostic>),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

fn join_messages(diagnostics: &[Diagnostic]) -> String {
    let messages: Vec<_> = diagnostics.iter().map(|d| d.message.as_str()).collect();
    messages.join("\n")
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(vec![diagnostic])
    }
}

impl From<Vec<Diagnostic>> for Error {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self::Invalid(diagnostics)
    }
}
