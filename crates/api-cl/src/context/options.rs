//! The properties and callbacks of a new context, and their check.

use std::fmt;
use std::sync::Arc;

use ironwave_core::gl::ShareGroup;

use crate::consts::*;
use crate::error::{bail, ensure};
use crate::{Event, Object, Platform, Result};

pub(super) type Notify = Box<dyn Fn(&str) + Send + Sync>;
pub(crate) type Intercept = Box<dyn Fn(&Arc<Event>) -> Option<i32> + Send + Sync>;

/// The properties and the callbacks of a new [`Context`](crate::Context).
#[derive(Default)]
pub struct ContextOptions {
    /// `None` if no list was given, which differs from an empty one.
    pub(super) properties: Option<Vec<(isize, isize)>>,
    pub(super) notify: Option<Notify>,
    pub(super) intercept: Option<Intercept>,
    pub(crate) share_group: Option<ShareGroup>,
}

impl ContextOptions {
    /// No property and no callback.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds properties, each a name and a value. That of `CL_CONTEXT_PLATFORM` is the platform's
    /// [handle](Object::handle).
    #[must_use]
    pub fn with_properties(mut self, properties: impl IntoIterator<Item = (isize, isize)>) -> Self {
        self.properties.get_or_insert_default().extend(properties);
        self
    }

    /// Sets the callback that receives errors which no call can return in full, such as a kernel's
    /// fault.
    #[must_use]
    pub fn with_notify(mut self, notify: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.notify = Some(Box::new(notify));
        self
    }

    /// Sets the callback that sees each command of a queue with
    /// `CL_QUEUE_COMMAND_INTERCEPT_ENABLE_AMD` before it is submitted. If it returns a status, the
    /// command does nothing and ends with that.
    #[must_use]
    pub fn with_intercept(
        mut self,
        intercept: impl Fn(&Arc<Event>) -> Option<i32> + Send + Sync + 'static,
    ) -> Self {
        self.intercept = Some(Box::new(intercept));
        self
    }

    /// Lets the context make memory objects of the OpenGL objects of `group`.
    #[must_use]
    pub fn with_share_group(mut self, group: ShareGroup) -> Self {
        self.share_group = Some(group);
        self
    }

    /// The value of a property, or 0.
    pub(crate) fn property(&self, name: isize) -> isize {
        let mut given = self.properties.iter().flatten();
        given.find(|it| it.0 == name).map_or(0, |it| it.1)
    }

    /// Checks the properties, and says whether they ask for offline devices.
    pub(crate) fn check(&self, platform: &Platform) -> Result<bool> {
        let properties = self.properties.as_deref().unwrap_or_default();
        for (index, &(name, value)) in properties.iter().enumerate() {
            let is_repeated = properties[..index].iter().any(|it| it.0 == name);
            ensure!(
                !is_repeated,
                CL_INVALID_PROPERTY,
                "the property {name:#x} is given twice"
            );
            let direct3d = "Direct3D sharing needs Windows";
            let (is_valid, code, reason) = match name {
                CL_CONTEXT_PLATFORM => {
                    let is_ours = value as usize == platform.handle();
                    (
                        is_ours,
                        CL_INVALID_PLATFORM,
                        "it is not the devices' platform",
                    )
                }
                CL_CONTEXT_INTEROP_USER_SYNC | CL_CONTEXT_OFFLINE_DEVICES_AMD => (
                    matches!(value, 0 | 1),
                    CL_INVALID_PROPERTY,
                    "it must be 0 or 1",
                ),
                CL_CONTEXT_COMMAND_INTERCEPT_CALLBACK_AMD => (
                    self.intercept.is_some(),
                    CL_INVALID_PROPERTY,
                    "it needs a callback",
                ),
                // Null is the default of each sharing property.
                CL_CONTEXT_D3D10_DEVICE_KHR => (value == 0, CL_INVALID_D3D10_DEVICE_KHR, direct3d),
                CL_CONTEXT_D3D11_DEVICE_KHR => (value == 0, CL_INVALID_D3D11_DEVICE_KHR, direct3d),
                CL_CONTEXT_ADAPTER_D3D9_KHR
                | CL_CONTEXT_ADAPTER_D3D9EX_KHR
                | CL_CONTEXT_ADAPTER_DXVA_KHR => {
                    (value == 0, CL_INVALID_DX9_MEDIA_ADAPTER_KHR, direct3d)
                }
                _ if crate::gl::PROPERTIES.contains(&name) => (
                    value == 0 || self.share_group.is_some(),
                    CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR,
                    "it needs a share group",
                ),
                _ => bail!(CL_INVALID_PROPERTY, "{name:#x} is no context property"),
            };
            ensure!(
                is_valid,
                code,
                "the property {name:#x} cannot be {value:#x}: {reason}"
            );
        }
        Ok(properties.contains(&(CL_CONTEXT_OFFLINE_DEVICES_AMD, 1)))
    }

    /// The list as C passes it.
    pub(super) fn as_passed(&self) -> Vec<usize> {
        let flat = |list: &Vec<(isize, isize)>| -> Vec<usize> {
            let words = list.iter().flat_map(|&(name, value)| [name, value]);
            words.map(isize::cast_unsigned).chain([0]).collect()
        };
        self.properties.as_ref().map(flat).unwrap_or_default()
    }
}

impl fmt::Debug for ContextOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("ContextOptions");
        shown
            .field("properties", &self.properties)
            .finish_non_exhaustive()
    }
}
