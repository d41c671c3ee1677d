//! Reads why a Pod's containers do not start.

use super::json::ContainerStatusJson;

/// A container that has restarted this often, and waits for its next try, is not just unlucky.
const CRASH_LOOP_RESTARTS: i64 = 3;

/// Each variant's text is the reason that `kubectl get pods` shows.
#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr)]
pub enum StartFailure {
    /// A Secret, a ConfigMap or one of their keys is missing.
    CreateContainerConfigError,
    InvalidImageName,
    ImagePullBackOff,
    CrashLoopBackOff,
}

impl StartFailure {
    pub(super) fn of(container: &ContainerStatusJson) -> Option<StartFailure> {
        match &*container.state.waiting.reason {
            "CreateContainerConfigError" => Some(StartFailure::CreateContainerConfigError),
            "InvalidImageName" => Some(StartFailure::InvalidImageName),
            "ImagePullBackOff" | "ErrImagePull" => Some(StartFailure::ImagePullBackOff),
            "CrashLoopBackOff" if container.restart_count >= CRASH_LOOP_RESTARTS => {
                Some(StartFailure::CrashLoopBackOff)
            }
            _ => None,
        }
    }

    pub fn is_a_crash(self) -> bool {
        self == StartFailure::CrashLoopBackOff
    }

    /// Returns whether the same template fails in this way on every node, and every time.
    pub fn is_certain_to_repeat(self) -> bool {
        match self {
            StartFailure::CreateContainerConfigError | StartFailure::InvalidImageName => true,
            StartFailure::ImagePullBackOff | StartFailure::CrashLoopBackOff => false,
        }
    }
}
