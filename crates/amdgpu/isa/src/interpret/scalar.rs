//! Runs the micro-ops that compute on scalar registers.

use super::Step;
use super::registers::ScalarOperand;
use super::steps::Steps;
use crate::meaning::{Meaning, Visitor};
use crate::micro::{MoveRelative, Scalar};
use crate::register::Sreg;

impl Steps<'_> {
    pub(super) fn scalar(&mut self, op: Scalar) {
        self.steps.push(match op.flag {
            Sreg::SINK => op.function.visit(Compile::<false>(op)),
            _ => op.function.visit(Compile::<true>(op)),
        });
    }

    pub(super) fn move_relative(&mut self, op: MoveRelative) {
        self.plain(move |wave| {
            let (source, dst) = op.operands(wave.scalars.get(Sreg::M0));
            let value = ScalarOperand::from(source).read(&wave.scalars, op.dwords);
            wave.scalars.write(dst, op.dwords, value);
        });
    }
}

struct Compile<const SETS_FLAG: bool>(Scalar);

impl<const SETS_FLAG: bool> Visitor for Compile<SETS_FLAG> {
    type Output = Step;
    fn visit<M: Meaning>(self) -> Step {
        let Scalar {
            dst, flag, negates, ..
        } = self.0;
        let [a, b, c] = self.0.sources.map(ScalarOperand::from);
        Box::new(move |wave, _| {
            let (scalars, types) = (&mut wave.scalars, M::SIGNATURE.sources);
            let a = a.read(scalars, types[0].dwords());
            let b = b.read(scalars, types[1].dwords());
            let c = c.read(scalars, types[2].dwords());
            let (value, outcome) = M::exact([a, b, c], scalars.get(Sreg::SCC) != 0);
            if SETS_FLAG {
                scalars.set_pair(flag, (outcome ^ negates).into());
            }
            scalars.write(dst, M::SIGNATURE.result.dwords(), value);
            Ok(())
        })
    }
}
