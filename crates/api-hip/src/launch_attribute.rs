//! The attributes of streams and launches that only advise a device.

use crate::error::require;
use crate::handle::c_enum;
use crate::stream::{GREATEST_PRIORITY, LEAST_PRIORITY};
use crate::{DevicePtr, Hip, Result, Stream};

c_enum! {
    /// `hipSynchronizationPolicy`
    SyncPolicy: "hipSyncPolicy" {
        Auto = 1,
        Spin = 2,
        Yield = 3,
        BlockingSync = 4,
    }
}

/// `hipAccessPropertyPersisting`, which is the last of its kind.
const PERSISTING: u32 = 2;

/// `hipAccessPolicyWindow`. No device has room for one, so it is always empty.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct AccessPolicyWindow {
    /// Its first byte.
    pub base_ptr: DevicePtr,
    /// The `hipAccessProperty` of a hit.
    pub hit_prop: u32,
    /// The share of its lines that count as hits, from 0 to 1.
    pub hit_ratio: f32,
    /// The `hipAccessProperty` of a miss.
    pub miss_prop: u32,
    /// Its size in bytes.
    pub num_bytes: usize,
}

// A ratio that is no number is refused wherever a window is given.
impl Eq for AccessPolicyWindow {}

/// The values of `hipLaunchAttribute` that change no result. They are checked, kept and read back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchHints {
    /// `hipLaunchAttributeAccessPolicyWindow`
    pub window: AccessPolicyWindow,
    /// `hipLaunchAttributeSynchronizationPolicy`
    pub sync_policy: SyncPolicy,
    /// `hipLaunchAttributePriority`
    pub priority: i32,
    /// `hipLaunchAttributeMemSyncDomainMap`: the default domain and the remote one.
    pub domain_map: [u8; 2],
    /// `hipLaunchAttributeMemSyncDomain`: whether it is the remote one.
    pub is_remote: bool,
    /// The number that `hipLaunchAttributeCooperative` was last set to, which C reads back as it is.
    pub cooperative: i32,
}

impl Default for LaunchHints {
    fn default() -> Self {
        Self {
            window: AccessPolicyWindow::default(),
            sync_policy: SyncPolicy::Auto,
            priority: 0,
            domain_map: [0; 2],
            is_remote: false,
            cooperative: 0,
        }
    }
}

impl LaunchHints {
    pub(crate) fn check(&self) -> Result {
        let window = &self.window;
        let is_valid = (0.0..=1.0).contains(&window.hit_ratio)
            && window.hit_prop <= PERSISTING
            && window.miss_prop < PERSISTING;
        require(
            is_valid,
            "a ratio or a property of the access policy is wrong",
        )?;
        require(
            window.num_bytes == 0,
            "the device has no room for an access policy window",
        )
    }
}

impl Hip {
    /// `hipStreamGetAttribute`
    ///
    /// # Errors
    /// `ContextIsDestroyed` if the stream is stale.
    pub fn stream_get_attributes(&self, stream: Stream) -> Result<LaunchHints> {
        Ok(self.state().stream(stream)?.hints)
    }

    /// `hipStreamSetAttribute`. The priority is clamped to the range.
    ///
    /// # Errors
    /// `InvalidValue` if the access policy window is not empty, or has a wrong ratio or property.
    pub fn stream_set_attributes(&self, stream: Stream, mut hints: LaunchHints) -> Result {
        hints.check()?;
        hints.priority = hints.priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY);
        self.state().stream(stream)?.hints = hints;
        Ok(())
    }
}
