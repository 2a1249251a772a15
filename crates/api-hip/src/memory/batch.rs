//! Several copies in one call.

use ironwave_core::backend::observer::Call;

use super::Memcpy3DParms;
use super::copy::Mode;
use crate::handle::c_enum;
use crate::{Error, Hip, Result, Stream};

c_enum! {
    /// `hipMemcpySrcAccessOrder`: when a copy of a batch reads its source.
    SrcAccessOrder: "hipMemcpySrcAccessOrder" {
        Stream = 1,
        DuringApiCall = 2,
        Any = 3,
    }
}

impl Hip {
    /// `hipMemcpyBatchAsync` and `hipMemcpy3DBatchAsync`. All copies are checked before any runs.
    ///
    /// # Errors
    /// Those of [`Hip::memcpy_3d_async`], with the position of the copy.
    ///
    /// # Safety
    /// As for [`Hip::memcpy_async`].
    pub unsafe fn memcpy_batch_async(
        &self,
        copies: &[(Memcpy3DParms, SrcAccessOrder)],
        stream: Stream,
    ) -> Result<(), (usize, Error)> {
        let _call = Call::enter("hipMemcpyBatchAsync");
        let mut sides = Vec::with_capacity(copies.len());
        for (index, (copy, _)) in copies.iter().enumerate() {
            sides.push(self.check_copy(copy).map_err(|error| (index, error))?);
        }
        for (index, (&(ref copy, order), pageable)) in copies.iter().zip(sides).enumerate() {
            let is_on_host = || {
                self.state()
                    .find(copy.src_ptr.ptr)
                    .map_or(true, |(block, _)| !block.is_device_only())
            };
            let done = match order {
                SrcAccessOrder::Stream => self.copy(copy, pageable, stream, Mode::InOrder),
                SrcAccessOrder::DuringApiCall if is_on_host() => {
                    self.copy_now(copy, [true, pageable[1]], stream, Mode::Async)
                }
                _ => self.copy(copy, pageable, stream, Mode::Async),
            };
            done.map_err(|error| (index, error))?;
        }
        Ok(())
    }
}
