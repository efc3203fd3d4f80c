//! Runs a repository's commands: sandboxes, test runners, and the environments that they need.

// Landlock, seccomp, namespaces, inotify and /proc exist only on Linux. Another system would need its own `sandbox`.
#[cfg(not(target_os = "linux"))]
compile_error!("Remit can sandbox commands only on Linux");

#[cfg(target_os = "linux")]
pub mod checks;
pub mod manifests;
#[cfg(target_os = "linux")]
pub mod sandbox;
