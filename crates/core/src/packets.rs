//! What a packet processor needs of core. Its caller has laid out a kernel's arguments already, and
//! learns of a command's end only from a signal.

use crate::backend::Op;
use crate::backend::observer::Manner;
use crate::command::{Arguments, Command, Raw, lower_launch};
use crate::engine::Request;
use crate::{Context, Event, Grid, ImageDesc, Kernel, Queue, Result, Runtime, SamplerDesc};

#[doc(hidden)]
impl Queue {
    /// Adds a launch whose argument segment is the bytes that lie at `kernarg` when it starts.
    /// `args` only describe them. See [`Queue::enqueue_packet`] for the order.
    ///
    /// # Errors
    /// Those of [`Queue::launch`].
    ///
    /// # Safety
    /// As for [`Queue::launch`].
    pub unsafe fn launch_packet(
        &self,
        kernel: &Kernel,
        grid: &Grid,
        (kernarg, args): (u64, &[Raw<'_>]),
        after: Option<&[Event]>,
    ) -> Result<Event> {
        let mut request = Request::from(Op::Marker);
        args.with(|args| lower_launch(&mut request.op, kernel, grid, args))?;
        if let Op::Launch(launch) = &mut request.op {
            launch.kernarg = Some(kernarg);
        }
        self.submit_packet(request, after)
    }

    /// Adds a command that is promised to follow only `after`, or with `None` the whole queue.
    ///
    /// # Errors
    /// Those of [`Queue::enqueue`].
    pub fn enqueue_packet(
        &self,
        command: impl Command<Output = ()>,
        after: Option<&[Event]>,
    ) -> Result<Event> {
        self.submit_packet(command.lower().into_parts().0?, after)
    }

    fn submit_packet(&self, request: Request, after: Option<&[Event]>) -> Result<Event> {
        match after {
            Some(after) => Manner::out_of_order(|| self.submit(request, after)),
            None => self.submit(request, &[]),
        }
    }
}

#[doc(hidden)]
impl Runtime {
    /// Advances stepped devices a little, and says whether they could. The host learns nothing.
    /// `is_prompted` is false if wall-clock time, and no call of the program's, asks for it.
    pub fn step(&self, is_prompted: bool) -> bool {
        self.engine().step_unseen(is_prompted)
    }
}

#[doc(hidden)]
impl Context {
    /// The words of [`Image::texture_object`](crate::Image::texture_object), for pixels at `address`.
    ///
    /// # Errors
    /// Those of [`Context::check_image`].
    pub fn texture_object(
        &self,
        address: u64,
        image: &ImageDesc,
        how: SamplerDesc,
    ) -> Result<Vec<u32>> {
        self.check_image(image)?;
        self.core.native.texture_object(address, image, how)
    }
}
