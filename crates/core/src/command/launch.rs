//! The launch command: checking arguments against a kernel, and packing them.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::arguments::Kind;
use super::element::Class;
use super::{Argument, Arguments, Command, Element, Given, Grid, Lowered};
use crate::backend::observer::RuntimeEvent;
use crate::backend::{Arg, LaunchOp, Op};
use crate::{Error, Kernel, KernelInfo, Param, ParamKind, Result};

/// Runs a kernel.
pub struct Launch<'k, A> {
    kernel: &'k Kernel,
    grid: Grid,
    args: A,
}

impl<'k, A: Arguments> Launch<'k, A> {
    /// A launch of `kernel` over `grid`. Its arguments are checked against the kernel's metadata.
    ///
    /// # Safety
    /// A kernel is foreign code. It must stay within the buffers that it is given or has the
    /// address of, and must not write one that is `const` or [`ReadOnly`](crate::ReadOnly).
    /// The simulator stops a kernel that leaves its memory; hardware may not.
    pub unsafe fn new(kernel: &'k Kernel, grid: impl Into<Grid>, args: A) -> Self {
        let grid = grid.into();
        Self { kernel, grid, args }
    }
}

impl<A: Arguments> Command for Launch<'_, A> {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        self.args
            .with(|args| lowered(self.kernel, &self.grid, args))
    }
}

/// Checks a launch, and writes it over `op`.
#[inline(always)]
pub(crate) fn lower(
    op: &mut Op,
    kernel: &Kernel,
    grid: &Grid,
    args: &[&dyn Argument],
) -> Result<()> {
    check(op, kernel, grid, args).inspect_err(|error| emit_refusal(kernel, error))
}

fn lowered(kernel: &Kernel, grid: &Grid, args: &[&dyn Argument]) -> Lowered<()> {
    let mut op = Op::Marker;
    Lowered::unit(lower(&mut op, kernel, grid, args).map(|()| op))
}

#[cold]
fn emit_refusal(kernel: &Kernel, error: &Error) {
    if let Some(observer) = &kernel.context().engine.observer {
        let (kernel, reason) = (kernel.name(), &*error.to_string());
        observer.on_event(RuntimeEvent::RefusedLaunch { kernel, reason });
    }
}

#[inline(always)]
fn check(op: &mut Op, kernel: &Kernel, grid: &Grid, args: &[&dyn Argument]) -> Result<()> {
    let (info, limits) = (kernel.info(), kernel.limits());
    if args.len() != info.params.len() {
        return Err(miscounted(info, args.len()));
    }
    let shape = grid.shape(info, limits);
    if let Some(fault) = grid.fault(&shape, info, limits) {
        return Err(impossible(info, grid.explain(fault, info, limits)));
    }
    *op = Op::Launch(LaunchOp {
        kernel: kernel.clone(),
        dimensions: shape.dimensions,
        size: shape.size,
        group: shape.group,
        offset: shape.offset,
        dynamic_local: grid.dynamic_local,
        cooperative: grid.cooperative,
        multi_grid: grid.multi_grid,
        kernarg: None,
        args: SmallVec::new(),
        values: SmallVec::new(),
        images: Vec::new(),
        has_locals: false,
    });
    if let Op::Launch(launch) = op {
        for (index, (param, arg)) in info.params.iter().zip(args).enumerate() {
            let given = arg.given();
            if !bind_common(launch, param, kernel.element(index), &given) {
                bind_any(launch, kernel, index, &given)?;
            }
        }
        let (needed, limit) = (launch.local_memory(), limits.local_memory);
        if needed > limit {
            return Err(overfull(info, needed, limit));
        }
    }
    if matches!(shape.size, [0, _, _] | [_, 0, _] | [_, _, 0]) {
        *op = Op::Marker;
    }
    Ok(())
}

#[cold]
fn impossible(info: &KernelInfo, reason: String) -> Error {
    let kernel = info.name.clone();
    Error::Launch { kernel, reason }
}

#[cold]
fn overfull(info: &KernelInfo, needed: usize, limit: usize) -> Error {
    impossible(
        info,
        format!("it needs {needed} bytes of local memory, and the device has {limit}"),
    )
}

#[cold]
fn miscounted(info: &KernelInfo, given: usize) -> Error {
    let params: Vec<String> = info.params.iter().map(Param::to_string).collect();
    Error::ArgumentCount {
        kernel: info.name.clone(),
        signature: params.join(", "),
        expected: params.len(),
        given,
    }
}

#[cold]
fn mismatched(info: &KernelInfo, index: usize, given: &Given<'_>, hint: &str) -> Error {
    let param = &info.params[index];
    Error::Argument {
        kernel: info.name.clone(),
        index,
        name: param.label(index),
        reason: format!("expected `{param}`, got {given}{hint}"),
    }
}

/// Passes a buffer or a number of just the parameter's type, and says whether `given` is one.
#[inline(always)]
fn bind_common(
    op: &mut LaunchOp,
    param: &Param,
    expected: Option<Element>,
    given: &Given<'_>,
) -> bool {
    // A vector of three has padding in a kernel.
    if expected
        .zip(given.element)
        .is_some_and(|(to, from)| to != from || to.lanes == 3)
    {
        return false;
    }
    match (param.kind, &given.kind) {
        (
            ParamKind::Memory {
                read_only: is_const,
            },
            &Kind::Memory { region, read_only },
        ) if region.len > 0 && Arc::ptr_eq(region.allocation.context(), op.kernel.context()) => {
            let (region, writes) = (region.clone(), !is_const && !read_only);
            op.args.push(Arg::Memory { region, writes });
        }
        (ParamKind::Value { size }, &Kind::Value(bytes))
            if size == Some(bytes.len()) && bytes.len() <= 8 =>
        {
            let start = op.values.len();
            bytes.iter().for_each(|&byte| op.values.push(byte));
            op.args.push(Arg::Value(start..start + bytes.len()));
        }
        _ => return false,
    }
    true
}

#[inline(never)]
fn bind_any(op: &mut LaunchOp, kernel: &Kernel, index: usize, given: &Given<'_>) -> Result<()> {
    let arg = bind(
        op,
        &kernel.info().params[index],
        kernel.element(index),
        given,
    );
    op.args
        .push(arg.map_err(|hint| mismatched(kernel.info(), index, given, &hint))?);
    Ok(())
}

/// Matches one argument to its parameter. The error is the end of a sentence that names both.
fn bind(
    op: &mut LaunchOp,
    param: &Param,
    expected: Option<Element>,
    given: &Given<'_>,
) -> Result<Arg, String> {
    let elements = expected.zip(given.element);
    let is_other_scalar = elements.is_some_and(|(expected, given)| !expected.accepts(given));
    // Scalars may stand for vectors and the reverse, but two kinds of vector differ in stride.
    let is_other_pointee = is_other_scalar
        || elements.is_some_and(|(expected, given)| {
            expected.lanes.min(given.lanes) > 1 && expected.size() != given.width * given.lanes
        });
    match (param.kind, &given.kind) {
        (ParamKind::Opaque, _) => Err(": pipes are not supported".into()),
        (ParamKind::Image { access }, Kind::Image(image)) => {
            super::objects::bind_image(op, param, access, image)
        }
        (ParamKind::Sampler, Kind::Sampler(sampler)) => Ok(Arg::Sampler(sampler.desc())),
        (ParamKind::Memory { .. }, Kind::Null) => Ok(Arg::Null),
        (ParamKind::Memory { .. }, &Kind::Address(address)) => Ok(Arg::Address(address)),
        (
            ParamKind::Memory {
                read_only: is_const,
            },
            &Kind::Memory { region, read_only },
        ) => {
            if is_other_pointee {
                Err("; use `Buffer::cast` if the bytes are meant".into())
            } else if !Arc::ptr_eq(region.allocation.context(), op.kernel.context()) {
                Err(" of another context".into())
            } else if region.len == 0 {
                Ok(Arg::Null)
            } else {
                let (region, writes) = (region.clone(), !is_const && !read_only);
                Ok(Arg::Memory { region, writes })
            }
        }
        (ParamKind::Queue, &Kind::Queue(queue)) => {
            match Arc::ptr_eq(queue.context(), op.kernel.context()) {
                true => Ok(Arg::Queue(queue.clone())),
                false => Err(" of another context".into()),
            }
        }
        (ParamKind::Local { .. }, Kind::Local { bytes: 0 }) => Err(" of no element".into()),
        (ParamKind::Local { .. }, &Kind::Local { bytes }) if !is_other_pointee => {
            op.has_locals = true;
            Ok(Arg::Local(bytes))
        }
        (ParamKind::Local { .. }, Kind::Memory { .. } | Kind::Value(_) | Kind::Null) => {
            Err("; pass `Local::new(len)`".into())
        }
        (ParamKind::Value { size }, &Kind::Value(bytes)) => {
            let size = size.or(expected.map(Element::size)).unwrap_or(bytes.len());
            if size != bytes.len() {
                Err(format!(" of {} bytes instead of {size}", bytes.len()))
            } else if is_other_scalar {
                Err(String::new())
            } else if elements.is_some_and(|(to, from)| changes_sign(bytes, from, to)) {
                Err(" whose value does not fit".into())
            } else {
                let start = op.values.len();
                op.values.extend_from_slice(bytes);
                Ok(Arg::Value(start..op.values.len()))
            }
        }
        _ => Err(String::new()),
    }
}

/// Whether reading the integers `bytes` of type `from` as `to` gives other numbers.
fn changes_sign(bytes: &[u8], from: Element, to: Element) -> bool {
    let has_top_bit = |scalar: &[u8]| scalar[from.width - 1] & 0x80 != 0;
    from.class != to.class && to.class != Class::Float && bytes.chunks(from.width).any(has_top_bit)
}

impl fmt::Display for Given<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.type_name;
        match self.kind {
            Kind::Memory { .. } => write!(f, "a `Buffer<{name}>`"),
            Kind::Address(_) => f.write_str("an address"),
            Kind::Queue(_) => f.write_str("a `DeviceQueue`"),
            Kind::Image(image) => write!(f, "`{image:?}`"),
            Kind::Sampler(_) => f.write_str("a `Sampler`"),
            Kind::Null => f.write_str("`Null`"),
            Kind::Local { .. } => write!(f, "a `Local<{name}>`"),
            Kind::Value(_) => write!(f, "a value `{name}`"),
        }
    }
}
