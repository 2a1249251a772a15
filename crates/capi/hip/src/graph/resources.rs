//! What graphs own: user objects, and the memory of allocation nodes.

use ironwave_api_hip::GraphMemAttribute::{ReservedMemHigh, UsedMemHigh};
use ironwave_api_hip::{DevicePtr, Graph, UserObject};

use crate::entry::entry_points;
use crate::param::{Dev, In, Out, invalid, require};
use crate::process::hip;
use crate::stream::CHostFn;

entry_points! {
    "User objects and graph memory";

    fn hipUserObjectCreate(
        object: Out<UserObject>, data: DevicePtr, destroy: CHostFn, count: u32, flags: u32,
    ) {
        require(flags == 1, "the flags are not hipUserObjectNoDestructorSync")?;
        let destroy = destroy.ok_or_else(|| invalid("the destructor is null"))?;
        // SAFETY: HIP's contract is that it can be called with its data on any thread.
        let destroy = move || unsafe { destroy(data.as_ptr()) };
        object.set(hip()?.user_object_create(destroy, count)?)
    }

    fn hipUserObjectRetain(object: UserObject, count: u32) {
        hip()?.user_object_retain(object, count)
    }

    fn hipUserObjectRelease(object: UserObject, count: u32) {
        hip()?.user_object_release(object, count)
    }

    fn hipGraphRetainUserObject(graph: Graph, object: UserObject, count: u32, flags: u32) {
        require(flags <= 1, "the flags are unknown")?;
        hip()?.graph_retain_user_object(graph, object, count, flags == 1)
    }

    fn hipGraphReleaseUserObject(graph: Graph, object: UserObject, count: u32) {
        hip()?.graph_release_user_object(graph, object, count)
    }

    fn hipDeviceGetGraphMemAttribute(device: Dev, which: u32, value: Out<usize>) {
        value.set(hip()?.device_get_graph_mem_attribute(device.get(), which.try_into()?)?)
    }

    fn hipDeviceSetGraphMemAttribute(device: Dev, which: u32, value: In<usize>) {
        let which = which.try_into()?;
        // The value of an attribute that cannot be set is never read.
        let value = if matches!(which, UsedMemHigh | ReservedMemHigh) { value.get()? } else { 0 };
        hip()?.device_set_graph_mem_attribute(device.get(), which, value)
    }

    /// Lowers the count of reserved bytes. A node's memory goes with its graph and executables.
    fn hipDeviceGraphMemTrim(device: Dev) {
        hip()?.device_graph_mem_trim(device.get())
    }
}
