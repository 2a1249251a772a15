//! The functions behind `ironwave/ironwave.h`.

use crate::prelude::*;

returns_status!(
    fn clLabelMemObjectIRONWAVE(mem: Handle, label: *const c_char) -> Result<()> {
        get::<Mem>(mem).map(|it| it.set_label(&text(label).unwrap_or_default()))
    }

    fn clLabelCommandQueueIRONWAVE(queue: Handle, label: *const c_char) -> Result<()> {
        get::<Queue>(queue).map(|it| it.set_label(&text(label).unwrap_or_default()))
    }
);
