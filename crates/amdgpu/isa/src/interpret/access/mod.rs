//! Runs accesses to memory. A [`Mode`] finds the lanes' addresses, and `operation` moves the bytes.

mod addresses;
mod buffer;
mod copy;
mod data;
mod deferred;
mod descriptor;
mod operation;
mod scalar;

pub(super) use self::addresses::Addresses;
pub(super) use self::copy::update_at;
pub(crate) use self::data::Data;
pub use self::deferred::Writes;
pub(super) use self::descriptor::Descriptor;
pub(super) use self::operation::{Operation, Ports};
use super::context::Context;
use super::registers::{Others, Row, SPARE, Scalars, ZERO_ROW};
use super::simd::Simd;
use super::steps::{Steps, VectorStep};
use crate::abi::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::micro::{Address, VectorAccess};
use crate::register::{Register, Sreg, Vreg};
use crate::{AccessKind, Fault, Space, Wave};

/// A register that is never written.
const NONE: Vreg = Vreg::END;

/// A way to find each lane's address.
trait Mode: Send + Sync + 'static {
    /// The addresses that each lane has.
    const COUNT: usize = 1;

    /// Mark it `#[inline(always)]`.
    fn access<S: Simd>(&self, simd: S, state: &mut State<'_, '_>, lanes: u64) -> Result<(), Fault>;
}

/// What a [`Mode`] works with.
struct State<'a, 'b> {
    operation: Operation,
    scalars: &'a Scalars,
    rows: Others<'a>,
    /// The registers of a store's dwords, or of the low and high dwords of two operands.
    data: &'a [Vreg; 4],
    results: &'a mut [Row],
    context: &'a mut Context<'b>,
}

impl<'a> State<'a, '_> {
    /// Accesses `base` plus the addresses in `vector`, which has two dwords if `is_wide`.
    #[inline(always)]
    fn at<S: Simd>(
        &mut self,
        simd: S,
        (space, base): (Space, u64),
        (vector, is_wide): (Vreg, bool),
        lanes: u64,
    ) -> Result<(), Fault> {
        let high = if is_wide {
            Some(self.rows.get(vector.plus(1)))
        } else {
            None
        };
        let addresses = match vector {
            NONE => Addresses::uniform(lanes),
            _ => Addresses::survey(
                simd,
                self.rows.get(vector),
                high,
                lanes,
                self.operation.width,
            ),
        };
        self.perform(simd, self.operation, 0, (space, base), &addresses)
    }

    /// Makes one access, with the data from the `skipped`th register on.
    #[inline(always)]
    fn perform<S: Simd>(
        &mut self,
        simd: S,
        operation: Operation,
        skipped: usize,
        place: (Space, u64),
        addresses: &Addresses<'_>,
    ) -> Result<(), Fault> {
        let mut data = [&ZERO_ROW; 4];
        if operation.kind != AccessKind::Load {
            for (row, &register) in data.iter_mut().zip(&self.data[skipped..]) {
                *row = self.rows.get(register);
            }
        }
        let results = (self.results.get_mut(operation.first_dword.into()..)).unwrap_or_default();
        operation.perform(
            simd,
            Ports { data, results },
            self.context,
            place,
            addresses,
        )
    }
}

/// An access. `FORM` is the width of a load, the negated width of a store, or zero for any.
struct AccessStep<M, const FORM: i32> {
    mode: M,
    operation: Operation,
    data: [Vreg; 4],
    /// Where the results go first: the destination, unless the access still needs those registers.
    results: Vreg,
    dst: Vreg,
}

impl<M: Mode, const FORM: i32> VectorStep for AccessStep<M, FORM> {
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let (lanes, operation) = (wave.exec(), self.operation.knowing::<FORM>());
        if lanes == 0 {
            return Ok(());
        }
        let (first, dwords) = match operation.kind {
            AccessKind::Store => (Vreg(0), 0),
            _ => (self.results, M::COUNT * operation.dwords()),
        };
        let (rows, results) = wave.rows.split(first, dwords);
        let mut state = State {
            operation,
            scalars: &wave.scalars,
            rows,
            data: &self.data,
            results,
            context,
        };
        self.mode.access(simd, &mut state, lanes)?;
        if first == SPARE {
            wave.rows.merge_spare(simd, self.dst, dwords, lanes);
        }
        Ok(())
    }
}

impl Steps<'_> {
    pub(super) fn access(&mut self, op: VectorAccess) {
        let extended = |offset: i32| i64::from(offset) as u64;
        match op.address {
            Address::Global {
                vector,
                is_wide,
                base,
                offset,
            } => {
                self.specialised(
                    op,
                    Global {
                        vector,
                        is_wide,
                        base,
                        offset: extended(offset),
                    },
                );
            }
            Address::Flat { vector, offset } => {
                self.add_access::<_, 0>(
                    op,
                    Flat {
                        vector,
                        offset: extended(offset),
                    },
                );
            }
            Address::Private {
                vector,
                base,
                offset,
            } => {
                let (vector, offset) = (vector.unwrap_or(NONE), extended(offset));
                self.add_access::<_, 0>(
                    op,
                    Private {
                        vector,
                        base,
                        offset,
                    },
                );
            }
            Address::Local {
                vector,
                offset,
                second: None,
            } => {
                self.specialised(
                    op,
                    Local {
                        vector,
                        offsets: [extended(offset)],
                    },
                );
            }
            Address::Local {
                vector,
                offset,
                second: Some(second),
            } => {
                self.specialised(
                    op,
                    Local {
                        vector,
                        offsets: [offset, second].map(extended),
                    },
                );
            }
            Address::Buffer {
                descriptor,
                layout,
                index,
                vector,
                scalar_offset,
                offset,
            } => {
                let (vector, scalar_offset) = (vector.unwrap_or(NONE), scalar_offset.into());
                self.specialised(
                    op,
                    buffer::Buffer {
                        descriptor,
                        layout,
                        index,
                        vector,
                        scalar_offset,
                        offset: offset as u32,
                    },
                );
            }
        }
    }

    /// The most common accesses get steps of their own.
    fn specialised<M: Mode>(&mut self, op: VectorAccess, mode: M) {
        match (op.kind, op.width) {
            (AccessKind::Load, 4) => self.add_access::<M, 4>(op, mode),
            (AccessKind::Load, 8) => self.add_access::<M, 8>(op, mode),
            (AccessKind::Load, 16) => self.add_access::<M, 16>(op, mode),
            (AccessKind::Store, 4) => self.add_access::<M, -4>(op, mode),
            _ => self.add_access::<M, 0>(op, mode),
        }
    }

    fn add_access<M: Mode, const FORM: i32>(&mut self, op: VectorAccess, mode: M) {
        let mut data = [NONE; 4];
        for (first, place) in op.data.into_iter().zip([0, 2]) {
            if let Some(first) = first {
                (0..op.dwords()).for_each(|n| data[place + usize::from(n)] = first.plus(n));
            }
        }
        let (dst, address) = (op.dst.unwrap_or(NONE), op.address.registers());
        let overlaps =
            Register::span(dst, op.dwords() * op.count()).any(|it| address.contains(&it));
        let mut operation = self.operation(op.kind, op.width, op.returns, op.cache);
        operation.flushes = op.flushes;
        let results = if overlaps { SPARE } else { dst };
        self.vector(AccessStep::<M, FORM> {
            mode,
            operation,
            data,
            results,
            dst,
        });
    }
}

struct Global {
    vector: Vreg,
    is_wide: bool,
    base: Sreg,
    offset: u64,
}

impl Mode for Global {
    #[inline(always)]
    fn access<S: Simd>(&self, simd: S, state: &mut State<'_, '_>, lanes: u64) -> Result<(), Fault> {
        let base = state.scalars.pair(self.base).wrapping_add(self.offset);
        state.at(
            simd,
            (Space::Global, base),
            (self.vector, self.is_wide),
            lanes,
        )
    }
}

struct Private {
    vector: Vreg,
    base: Sreg,
    offset: u64,
}

impl Mode for Private {
    #[inline(always)]
    fn access<S: Simd>(&self, simd: S, state: &mut State<'_, '_>, lanes: u64) -> Result<(), Fault> {
        let base = u64::from(state.scalars.get(self.base)).wrapping_add(self.offset);
        state.at(simd, (Space::Private, base), (self.vector, false), lanes)
    }
}

/// Each lane's address, before the offset is added, picks that lane's memory.
struct Flat {
    vector: Vreg,
    offset: u64,
}

impl Mode for Flat {
    #[inline(always)]
    fn access<S: Simd>(&self, simd: S, state: &mut State<'_, '_>, lanes: u64) -> Result<(), Fault> {
        let high = state.rows.get(self.vector.plus(1));
        let local = simd.equal(high, (SHARED_APERTURE >> 32) as u32) & lanes;
        let private = simd.equal(high, (PRIVATE_APERTURE >> 32) as u32) & lanes;
        let global = lanes & !local & !private;
        for (space, lanes) in [
            (Space::Global, global),
            (Space::Local, local),
            (Space::Private, private),
        ] {
            if lanes != 0 {
                state.at(
                    simd,
                    (space, self.offset),
                    (self.vector, space == Space::Global),
                    lanes,
                )?;
            }
        }
        Ok(())
    }
}

/// One or two accesses, at different offsets from the same addresses.
struct Local<const N: usize> {
    vector: Vreg,
    offsets: [u64; N],
}

impl<const N: usize> Mode for Local<N> {
    const COUNT: usize = N;

    #[inline(always)]
    fn access<S: Simd>(&self, simd: S, state: &mut State<'_, '_>, lanes: u64) -> Result<(), Fault> {
        let mut operation = state.operation;
        let addresses = Addresses::survey(
            simd,
            state.rows.get(self.vector),
            None,
            lanes,
            operation.width,
        );
        for n in 0..N {
            operation.first_dword = (n * operation.dwords()) as u8;
            state.perform(
                simd,
                operation,
                2 * n,
                (Space::Local, self.offsets[n]),
                &addresses,
            )?;
        }
        Ok(())
    }
}
