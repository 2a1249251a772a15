//! Libraries and their kernels. A `hipLibrary_t` is a module, and a `hipKernel_t` a function, since
//! a module is loaded on every device.

use std::ffi::c_char;

use ironwave_api_hip::{DevicePtr, Function, Module, Result};

use crate::entry::entry_points;
use crate::module::{attribute, load_file, name, set_attribute};
use crate::param::{Dev, In, Opt, Out, Text, int, invalid, require};
use crate::process::hip;
use crate::{image, launch};

/// These calls have another code than the module calls for a null handle.
fn library(library: Module) -> Result<Module> {
    require(library != Module::NULL, "the library is null").map(|()| library)
}

fn kernel(kernel: Function) -> Result<Function> {
    require(kernel != Function::NULL, "the kernel is null").map(|()| kernel)
}

fn on_device(kernel: Function, device: Dev) -> Result<Function> {
    hip()?.device_total_mem(device.get()).map(|_| kernel)
}

fn variable(
    (ptr, size): (Opt<DevicePtr>, Opt<usize>),
    name: In<c_char>,
    find: impl FnOnce(&str) -> Result<(DevicePtr, usize)>,
) -> Result {
    let name = name.text()?;
    let is_asked = !(name.is_empty() || ptr.is_null() && size.is_null());
    require(is_asked, "the name is empty, or both results are null")?;
    let found = find(&name)?;
    ptr.set(found.0).and(size.set(found.1))
}

entry_points! {
    "Libraries and kernels";

    /// The code is loaded at once. Options are ignored.
    fn hipLibraryLoadData(found: Out<Module>, data: In<u8>) {
        found.set(hip()?.module_load_data(&image::read(data)?)?)
    }

    /// The code is loaded at once. Options are ignored.
    fn hipLibraryLoadFromFile(found: Out<Module>, path: In<c_char>) {
        found.set(load_file(path)?)
    }

    fn hipLibraryGetModule(module: Out<Module>, from: Module) {
        hip()?.module_get_function_count(library(from)?)?;
        module.set(from)
    }

    fn hipLibraryGetKernel(found: Out<Function>, from: Module, name: In<c_char>) {
        found.set(hip()?.module_get_function(library(from)?, &name.text()?)?)
    }

    fn hipLibraryGetKernelCount(count: Out<i32>, of: Module) {
        count.set(int(hip()?.module_get_function_count(library(of)?)?))
    }

    fn hipLibraryGetGlobal(ptr: Opt<DevicePtr>, size: Opt<usize>, from: Module, name: In<c_char>) {
        variable((ptr, size), name, |name| hip()?.module_get_global(from, name))
    }

    fn hipLibraryGetManaged(ptr: Opt<DevicePtr>, size: Opt<usize>, from: Module, name: In<c_char>) {
        variable((ptr, size), name, |name| hip()?.module_get_managed(from, name))
    }

    fn hipKernelGetLibrary(found: Out<Module>, of: Function) {
        found.set(hip()?.func_get_module(kernel(of)?)?)
    }

    fn hipKernelGetFunction(function: Out<Function>, of: Function) {
        hip()?.func_get_module(kernel(of)?)?;
        function.set(of)
    }

    fn hipKernelGetName(text: Out<Text>, of: Function) {
        text.set(name(kernel(of)?)?)
    }

    fn hipKernelGetParamInfo(of: Function, index: usize, offset: Out<usize>, size: Opt<usize>) {
        let param = hip()?.with_func_info(kernel(of)?, |info| info.params.get(index).cloned())?;
        let param = param.ok_or_else(|| invalid("the kernel has fewer parameters"))?;
        offset.set(param.offset).and(size.set(launch::size(&param)?))
    }

    fn hipKernelGetAttribute(value: Out<i32>, which: u32, of: Function, device: Dev) {
        value.set(attribute(on_device(of, device)?, which)?)
    }

    /// Kept for all devices, and read back.
    fn hipKernelSetAttribute(which: u32, value: i32, of: Function, device: Dev) {
        set_attribute(on_device(kernel(of)?, device)?, which, value)
    }

    /// Kept for all devices, and read back.
    fn hipKernelSetAttributeForDevice(of: Function, which: u32, value: i32, device: Dev) {
        set_attribute(on_device(of, device)?, which, value)
    }
}
