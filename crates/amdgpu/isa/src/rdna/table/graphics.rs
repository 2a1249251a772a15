//! The opcodes of the encodings that serve only graphics. They are known so that an error can name them.

use super::Row;
use crate::entry::{Entry, NOT_COMPUTE, unsupported};

const REFUSED: Entry = unsupported(NOT_COMPUTE);

pub(super) const EXPORT: &[Row] = rows! {
    0 0 0 "exp" 12 "export" => REFUSED,
};

pub(super) const INTERPOLATION: &[Row] = rows! { "v_interp_":
    0 _ _ "p1_f32" => REFUSED,
    _ 0 0 "p10_f32" => REFUSED,
    1 1 1 "p2_f32" => REFUSED,
    2 _ _ "mov_f32" => REFUSED,
    _ 2 2 "p10_f16_f32" => REFUSED,
    _ 3 3 "p2_f16_f32" => REFUSED,
    _ 4 4 "p10_rtz_f16_f32" => REFUSED,
    _ 5 5 "p2_rtz_f16_f32" => REFUSED,
};

pub(super) const LOCAL_DIRECT: &[Row] = rows! {
    _ 0 0 "lds_param_load" 12 "ds_param_load" => REFUSED,
    _ 1 1 "lds_direct_load" 12 "ds_direct_load" => REFUSED,
};
