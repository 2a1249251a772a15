//! The rules of vector instructions that cross lanes or registers.

use super::rule::{Input, Rule, Step};
use super::value::Value;
use super::vector;
use crate::decode::{Form, VectorFields};
use crate::memory::active;
use crate::operand::{AGPR, Operand, Type, VGPR};
use crate::table::Entry;
use crate::vector::cross_lane::Move;
use crate::vector::indexed::shifted_fields;
use crate::vector::matrix::Matrix;

pub(super) fn rule(kind: Move, fields: &VectorFields, literal: u32) -> Rule {
    let (dst, source) = (fields.dst, Input::dword(fields.src[0], literal));
    let selector = Input::dword(fields.src[1], literal);
    let both = source.operands().chain(selector.operands());
    match kind {
        Move::Nothing => Rule::default(),
        Move::ReadFirstLane => Rule::new(source.operands(), [dst], move |step| {
            let lane = step.wave.exec().trailing_zeros() as usize % 64;
            step.write(dst, 1, 0, step.read(source, lane));
            step.check_exec();
        }),
        Move::ReadLane => Rule::new(both, [dst], move |step| {
            let lane = step.read(selector, 0).low(6);
            step.write(
                dst,
                1,
                0,
                picked(step.read(source, lane.bits as usize), lane),
            );
            step.check_exec();
        }),
        Move::WriteLane => Rule::new(both.chain([dst]), [], move |step| {
            let lane = step.read(selector, 0).low(6);
            step.write(
                dst,
                1,
                lane.bits as usize,
                picked(step.read(source, 0), lane),
            );
        }),
        Move::Swap => copies([(source, dst), (Input::registers(dst, 1), fields.src[0])]),
        Move::Pair => copies([0, 1].map(|i: u16| {
            let pair = Input::new(fields.src[usize::from(i)], Type::U32, 2, literal);
            (pair.part((fields.op_sel >> i & 1).into()), dst + i)
        })),
        Move::ReadAccumulator | Move::WriteAccumulator | Move::CopyAccumulator => {
            copies([(source, dst)])
        }
        Move::QuadDifferences => Rule::defining(dst..dst + 4),
    }
}

/// A value that a lane's number has picked.
fn picked(value: Value, lane: Value) -> Value {
    match lane.is_defined() {
        true => value,
        false => lane.spread(),
    }
}

/// Copies within each lane, all at once.
fn copies<const N: usize>(moves: [(Input, Operand); N]) -> Rule {
    let reads = moves.into_iter().flat_map(|(from, _)| from.operands());
    Rule::new(reads, moves.map(|(_, to)| to), move |step| {
        for lane in active(step.wave.exec()) {
            for (value, to) in moves.map(|(from, to)| (step.read(from, lane), to)) {
                step.write(to, 1, lane, value);
            }
        }
    })
}

/// Each lane reads from (`backward`) or writes to the lane that `other` gives for it.
pub(super) fn exchange(
    (data, dst): (Operand, Operand),
    backward: bool,
    selector: Option<Operand>,
    other: impl Fn(&Step<'_>, usize) -> Value + Send + Sync + 'static,
) -> Rule {
    Rule::new(selector.into_iter().chain([data]), [dst], move |step| {
        let (exec, mut results) = (step.wave.exec(), [Value::default(); 64]);
        for lane in active(exec) {
            let other = other(step, lane).low(6);
            let (from, to) = match backward {
                true => (other.bits as usize, lane),
                false => (lane, other.bits as usize),
            };
            let value = (exec >> from & 1 == 1).then(|| step.read(Input::registers(data, 1), from));
            results[to] = picked(value.unwrap_or_default(), other);
        }
        active(exec).for_each(|lane| step.write(dst, 1, lane, results[lane]));
    })
}

/// An element of the result depends on its row of A, its column of B and its element of C.
pub(super) fn matrix(shape: Matrix, fields: &VectorFields) -> Rule {
    let (form, [a, b, c], d): (Form, _, _) = (fields.form, fields.src, fields.dst);
    let [a, b] = [a, b].map(|first| Input::registers(first, shape.factor_dwords()));
    let (dwords, width) = (shape.sum_dwords(), shape.sum_type().dwords());
    let addend = move |item: u16| match c {
        VGPR.. => Input::registers(c + item * width, width),
        _ => Input::new(c, shape.sum_type(), width, 0),
    };
    let inputs = (0..dwords / width).map(addend).chain([a, b]);
    let reads = inputs.flat_map(Input::operands).chain(d..d + dwords);
    Rule::new(reads, [], move |step| {
        let [a, b] = [a, b].map(|input| Vec::from_iter((0..64).map(|lane| step.read(input, lane))));
        let places = || (0..dwords / width).flat_map(|item| (0..64).map(move |lane| (item, lane)));
        let element = |(item, lane): (u16, usize)| {
            let factors = shape.factor_lanes(form, item.into(), lane);
            let mut terms = factors.flat_map(|[row, column]| [a[row], b[column]]);
            let undefined = terms.find(|term| !term.is_defined());
            undefined
                .unwrap_or_else(|| step.read(addend(item), lane))
                .spread()
        };
        let results: Vec<Value> = places().map(element).collect();
        for ((item, lane), result) in places().zip(results) {
            step.write(d + item * width, width, lane, result);
        }
    })
}

/// An instruction whose register numbers depend on M0, so that its rule is made when it runs.
pub(super) fn indexed(entry: &'static Entry, fields: &VectorFields, literal: u32) -> Rule {
    let fields = fields.clone();
    Rule::new(0..AGPR + 256, [], move |step| {
        let m0 = step.wave.scalars.m0();
        let Some(fields) = entry
            .meaning()
            .and_then(|it| shifted_fields(&fields, it, m0))
        else {
            return;
        };
        let rule = vector::rule(entry, &fields, literal);
        match rule.propagate {
            Some(propagate) => propagate(step),
            None => step.registers.define(&rule.writes, step.wave.exec()),
        }
    })
}
