//! Kernels, their arguments and their launches.

use ironwave::cl::binding::ArgKind;
use ironwave::cl::{KernelArg, NdRange};

use crate::prelude::*;

fn optional<T: crate::handle::Kind>(handle: Handle) -> Result<Option<Arc<T>>> {
    (!handle.is_null()).then(|| get(handle)).transpose()
}

creates!(
    fn clCreateKernel(program: Handle, name: *const c_char) -> Result<Handle> {
        let program = get(program)?;
        match text(name) {
            Some(name) => Kernel::new(&program, &name).map(hand_out),
            None => invalid("the kernel's name is null"),
        }
    }

    fn clCloneKernel(kernel: Handle) -> Result<Handle> {
        Ok(hand_out(get::<Kernel>(kernel)?.duplicate()))
    }
);

returns_status!(
    fn clCreateKernelsInProgram(
        program: Handle,
        room: u32,
        out: *mut Handle,
        count: *mut u32,
    ) -> Result<()> {
        let program = get::<Program>(program)?;
        let names = program.kernel_names()?;
        if !out.is_null() {
            if (room as usize) < names.len() {
                return invalid(&format!("the program has {} kernels", names.len()));
            }
            let kernels = names.iter().map(|name| Kernel::new(&program, name));
            for (index, kernel) in kernels.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
                put(out.add(index), hand_out(kernel));
            }
        }
        put(count, names.len() as u32);
        Ok(())
    }

    fn clSetKernelArg(kernel: Handle, index: u32, size: usize, value: *const c_void) -> Result<()> {
        let kernel = get::<Kernel>(kernel)?;
        let refuse =
            |code: i32, reason: &str| Err(Error::new(code, format!("argument {index}: {reason}")));
        let kind = match kernel.arg_kind(index) {
            // Pipes and queues are passed as handles too.
            Err(error) if error.code() != CL_INVALID_ARG_INDEX && size != size_of::<Handle>() => {
                ArgKind::Memory
            }
            kind => kind?,
        };
        match (kind, value.is_null()) {
            (ArgKind::Memory | ArgKind::Image | ArgKind::Sampler | ArgKind::Queue, _)
                if size != size_of::<Handle>() =>
            {
                refuse(CL_INVALID_ARG_SIZE, "it takes the size of a handle")
            }
            (ArgKind::Memory, true) => kernel.set_arg(index, KernelArg::Mem(None)),
            (ArgKind::Memory, false) => {
                let mem = optional::<Mem>(value.cast::<Handle>().read_unaligned())?;
                kernel.set_arg(index, KernelArg::Mem(mem.as_ref()))
            }
            (ArgKind::Queue, false) => {
                let queue = get(value.cast::<Handle>().read_unaligned())?;
                kernel.set_arg(index, KernelArg::Queue(&queue))
            }
            (ArgKind::Image, false) => {
                let image = get::<Mem>(value.cast::<Handle>().read_unaligned())?;
                kernel.set_arg(index, KernelArg::Mem(Some(&image)))
            }
            (ArgKind::Sampler, false) => {
                let sampler = get(value.cast::<Handle>().read_unaligned())?;
                kernel.set_arg(index, KernelArg::Sampler(&sampler))
            }
            (ArgKind::Local, true) => kernel.set_arg(index, KernelArg::Local(size)),
            (ArgKind::Local, false) => refuse(CL_INVALID_ARG_VALUE, "local memory takes no value"),
            (_, true) => refuse(CL_INVALID_ARG_VALUE, "the value is null"),
            (_, false) => kernel.set_arg(
                index,
                KernelArg::Value(list(size, value.cast()).unwrap_or_default()),
            ),
        }
    }

    fn clSetKernelArgSVMPointer(kernel: Handle, index: u32, value: *const c_void) -> Result<()> {
        get::<Kernel>(kernel)?.set_arg(index, KernelArg::Svm(value.cast()))
    }

    fn clSetKernelExecInfo(
        kernel: Handle,
        name: u32,
        size: usize,
        value: *const c_void,
    ) -> Result<()> {
        let kernel = get::<Kernel>(kernel)?;
        match name {
            CL_KERNEL_EXEC_INFO_SVM_PTRS if size == 0 => kernel.set_svm_pointers(&[]),
            CL_KERNEL_EXEC_INFO_SVM_PTRS if size.is_multiple_of(size_of::<Handle>()) => {
                kernel.set_svm_pointers(list(size / size_of::<Handle>(), value.cast())?)
            }
            CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM if size == size_of::<u32>() => {
                match pointer(value)?.cast::<u32>().read_unaligned() {
                    CL_FALSE => Ok(()),
                    _ => Err(Error::new(
                        CL_INVALID_OPERATION,
                        "kernels cannot use all of the host's memory",
                    )),
                }
            }
            _ => invalid("the name or the size is wrong"),
        }
    }

    fn clGetKernelArgInfo(
        kernel: Handle,
        index: u32,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        let info = get::<Kernel>(kernel)?.arg_info(index, name)?;
        answer(info, size, out, needed)
    }

    fn clGetKernelWorkGroupInfo(
        kernel: Handle,
        device: Handle,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        let info = get::<Kernel>(kernel)?.work_group_info(optional(device)?.as_ref(), name)?;
        answer(info, size, out, needed)
    }

    fn clGetKernelSubGroupInfo(
        kernel: Handle,
        device: Handle,
        name: u32,
        input_size: usize,
        input: *const c_void,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        let (kernel, device) = (get::<Kernel>(kernel)?, optional(device)?);
        let input = list(input_size / size_of::<usize>(), input.cast()).unwrap_or_default();
        let dimensions = (size / size_of::<usize>()).clamp(1, 3);
        let info = kernel.sub_group_info(device.as_ref(), name, input, dimensions)?;
        answer(info, size, out, needed)
    }

    fn clEnqueueNDRangeKernel(
        queue: Handle,
        kernel: Handle,
        dimensions: u32,
        offset: *const usize,
        global: *const usize,
        local: *const usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, kernel) = (get::<Queue>(queue)?, get::<Kernel>(kernel)?);
        if !(1..=3).contains(&dimensions) {
            let reason = format!("a range has 1 to 3 dimensions, not {dimensions}");
            return Err(Error::new(CL_INVALID_WORK_DIMENSION, reason));
        }
        let sizes = |start: *const usize| {
            (!start.is_null())
                .then(|| list(dimensions, start))
                .transpose()
        };
        // Since OpenCL 2.1 a null size is an empty range.
        let range = NdRange::new(sizes(global)?.unwrap_or(&[0; 3][..dimensions as usize]));
        let range = range.with_local(sizes(local)?).with_offset(sizes(offset)?);
        let events = Events(count, wait, event);
        match event.is_null() {
            true => queue.enqueue_nd_range_without_event(&kernel, range, &events.wait_list()?),
            false => events.enqueue(CL_FALSE, |wait| {
                queue.enqueue_nd_range(&kernel, range, wait)
            }),
        }
    }

    fn clEnqueueTask(
        queue: Handle,
        kernel: Handle,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, kernel) = (get::<Queue>(queue)?, get::<Kernel>(kernel)?);
        Events(count, wait, event).enqueue(CL_FALSE, |wait| queue.enqueue_task(&kernel, wait))
    }
);
