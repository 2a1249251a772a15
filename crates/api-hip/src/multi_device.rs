//! One cooperative launch on several devices.

use ironwave_core::command::Marker;

use crate::error::require;
use crate::order::{Events, Route, enqueue};
use crate::{ErrorCode, Event, Hip, KernelNodeParams, NodeParams, Result, Stream};

bitflags::bitflags! {
    /// Which of the waits around a launch on several devices to leave out.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct MultiDeviceFlags: u32 {
        /// `hipCooperativeLaunchMultiDeviceNoPreSync`: a grid waits only for its own stream.
        const NO_PRE_SYNC = 1;
        /// `hipCooperativeLaunchMultiDeviceNoPostSync`: a stream waits only for its own grid.
        const NO_POST_SYNC = 2;
    }
}

impl Hip {
    /// `hipLaunchCooperativeKernelMultiDevice`. The grids have one shape, and each stream is on
    /// another device.
    ///
    /// # Errors
    /// `InvalidValue` for no launch, more launches than devices or differing shapes,
    /// `InvalidDevice` if two streams share a device, and those of [`Hip::launch_kernel_ex`].
    ///
    /// # Safety
    /// As for [`Hip::launch_kernel`].
    pub unsafe fn launch_cooperative_kernel_multi_device(
        &self,
        mut launches: Vec<(KernelNodeParams, Stream)>,
        flags: MultiDeviceFlags,
    ) -> Result {
        let count = u8::try_from(launches.len()).unwrap_or(0);
        let is_possible = (1..=self.get_device_count()).contains(&count.into());
        require(
            is_possible,
            "there must be one launch for each of some devices",
        )?;
        let shape = |params: &KernelNodeParams| {
            (params.grid_dim, params.block_dim, params.shared_mem_bytes)
        };
        let first = shape(&launches[0].0);
        let launch = self.state().mint.next::<Event>().as_raw() as u64;
        // A grid would wait for ever for one that was refused, so all are checked before any runs.
        let mut routes: Vec<Route> = Vec::new();
        for (index, (params, stream)) in (0..).zip(&mut launches) {
            require(shape(params) == first, "the grids differ in shape")?;
            (params.cooperative, params.among) = (true, Some((launch, index, count)));
            self.check(NodeParams::Kernel(params.clone()))?;
            self.rehearse(params)?;
            let route = self.state().route(*stream)?;
            let is_new = routes.iter().all(|other| other.device != route.device);
            ErrorCode::InvalidDevice.unless(is_new, "two of the streams are on one device")?;
            routes.push(route);
        }
        if !flags.contains(MultiDeviceFlags::NO_PRE_SYNC) {
            let marks = routes.iter().map(Route::mark).collect::<Result<Events>>()?;
            routes
                .iter_mut()
                .for_each(|route| route.after.clone_from(&marks));
        }
        let grids = (launches.iter().zip(&routes))
            .map(|((params, _), route)| {
                route.follow(|queue, after| self.run_kernel(params, queue, after))
            })
            .collect::<Result<Events>>()?;
        if !flags.contains(MultiDeviceFlags::NO_POST_SYNC) {
            for route in &routes {
                enqueue(&route.queue, &grids, Marker)?;
            }
        }
        Ok(())
    }
}
