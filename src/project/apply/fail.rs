//! Lets the tests stop an apply at each of its steps. Without `fail-points` it does nothing.

use std::io;

/// With `RULEFORM_FAIL_AT=N:HOW`, the Nth call fails. HOW is `full`, `denied` or `kill`.
#[cfg(feature = "fail-points")]
pub fn check_fail_point() -> io::Result<()> {
    use std::sync::atomic::{AtomicUsize, Ordering};

    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let call = CALLS.fetch_add(1, Ordering::Relaxed) + 1;
    let setting = std::env::var("RULEFORM_FAIL_AT").unwrap_or_default();
    match setting.strip_prefix(&format!("{call}:")) {
        None => Ok(()),
        Some("full") => Err(io::ErrorKind::StorageFull.into()),
        Some("denied") => Err(io::ErrorKind::PermissionDenied.into()),
        // Like `kill -9`, this runs no destructor. Unlike `abort`, it dumps no core.
        Some(_) => std::process::exit(137),
    }
}

#[cfg(not(feature = "fail-points"))]
pub fn check_fail_point() -> io::Result<()> {
    Ok(())
}
