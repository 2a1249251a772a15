//! What the two interfaces for profilers are shown, and our table of calls against AMD's header.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::sync::Mutex;

use ironwave_capi_hip::{Abi, traced_calls};

use crate::{at, call};

/// C++ assertions that the numbers and offsets are those of `hip_prof_str.h`, and that none lacks.
pub fn assertions(abi: Abi, include: &Path) -> std::io::Result<String> {
    let header = std::fs::read_to_string(include.join("hip/amd_detail/hip_prof_str.h"))?;
    let mut text = "#include <hip/hip_runtime.h>\n#include <hip/hip_deprecated.h>\n\
        #include <hip/hip_gl_interop.h>\n#include <hip/amd_detail/hip_prof_str.h>\n\
        static_assert(sizeof(hip_api_data_t) == 1520);\n"
        .to_owned();
    let calls = traced_calls(abi);
    for call in &calls {
        text += &format!("static_assert(HIP_API_ID_{} == {});\n", call.name, call.id);
    }
    let structs = header.split("    struct {\n").skip(1);
    for (fields, rest) in structs.filter_map(|it| it.split_once("    } ")) {
        let name = rest.split(';').next().unwrap();
        let fields = fields
            .lines()
            .filter_map(|it| it.strip_suffix(';')?.rsplit(' ').next());
        let fields = Vec::from_iter(fields.filter(|it| !it.ends_with("__val")));
        let call = calls.iter().find(|call| call.name == name).expect(name);
        assert_eq!(fields.len(), call.offsets.len(), "{name}");
        for (field, offset) in fields.iter().zip(&call.offsets) {
            let place = format!("offsetof(hip_api_data_t, args.{name}.{field})");
            text += &format!("static_assert({place} == 16 + {offset});\n");
        }
    }
    Ok(text)
}

/// The name that a function of the library gives a number.
fn name(library: *mut c_void, function: &str, number: u64) -> String {
    let function = CString::new(function).unwrap();
    // SAFETY: both functions take a number, and give a string.
    unsafe {
        let function = libc::dlsym(library, function.as_ptr());
        let function: extern "C" fn(u32) -> *const c_char = std::mem::transmute(function);
        CStr::from_ptr(function(number as u32))
            .to_string_lossy()
            .into()
    }
}

/// `hip_api_trace_data_t`, as words.
type TraceData = [u64; 194];

/// The phase or the domain, the operation, and the first words of the struct.
static SEEN: Mutex<Vec<(&str, u32, [u64; 8])>> = Mutex::new(Vec::new());

fn see(what: &'static str, operation: u32, words: &[u64]) {
    let words = words[..8].try_into().unwrap();
    SEEN.lock().unwrap().push((what, operation, words));
}

extern "C" fn tracer(domain: u32, operation: u32, data: *mut c_void) -> i32 {
    extern "C" fn enter(operation: u32, data: &TraceData) {
        see("enter", operation, data);
    }
    extern "C" fn exit(operation: u32, data: &TraceData) {
        see("exit", operation, data);
    }
    if domain == 3 {
        // SAFETY: this is the struct of the domain of calls.
        let data = unsafe { &mut *data.cast::<TraceData>() };
        data[0] = 1000 + u64::from(operation);
        (data[192], data[193]) = (enter as *const () as u64, exit as *const () as u64);
    } else if !data.is_null() {
        // SAFETY: a command's record has eight words.
        see("command", operation, unsafe { &*data.cast::<[u64; 8]>() });
    }
    // It declines barriers.
    i32::from((domain, operation) == (2, 2))
}

pub fn a_tracer_sees_calls_and_commands(library: *mut c_void) {
    let (mut memory, mut host) = (0usize, [0u8; 48]);
    call(
        library,
        "hipRegisterTracerCallback",
        [tracer as *const () as usize],
    );
    assert_eq!(call(library, "hipMalloc", [at(&mut memory), 48]), 0);
    assert_eq!(call(library, "hipMemset_spt", [memory, 7, 40]), 0);
    assert_eq!(
        call(library, "hipMemcpy", [at(&mut host), memory, 48, 2]),
        0
    );
    call(library, "hipRegisterTracerCallback", [0]);
    assert_eq!(call(library, "hipMemset", [memory, 7, 40]), 0);
    assert_eq!(call(library, "hipFree", [memory]), 0);

    let seen = std::mem::take(&mut *SEEN.lock().unwrap());
    let (commands, calls): (Vec<_>, Vec<_>) = seen.into_iter().partition(|it| it.0 == "command");
    let call_name = |id| name(library, "hipApiName", id);
    let phases = calls
        .iter()
        .map(|it| format!("{} {}", it.0, call_name(it.1.into())));
    assert_eq!(
        Vec::from_iter(phases).join(", "),
        "enter hipMalloc, exit hipMalloc, enter hipMemset, exit hipMemset, \
         enter hipMemcpy, exit hipMemcpy"
    );
    // A pointer's target has a field of its own, which is the tracer's to fill.
    assert_eq!(calls[0].2[2..5], [at(&mut memory) as u64, 0, 48]);
    assert_eq!(calls[2].2[2..5], [memory as u64, 7, 40]);
    let summary = commands.iter().map(|(_, _, words)| {
        let kind = name(library, "hipGetCmdName", words[0] >> 32);
        format!("{kind} of {} by {}", words[7], call_name(words[2] - 1000))
    });
    assert_eq!(
        Vec::from_iter(summary),
        [
            "FillBuffer of 40 by hipMemset",
            "CopyDeviceToHost of 48 by hipMemcpy"
        ]
    );
    let times = commands.iter().flat_map(|it| [it.2[3], it.2[4]]);
    assert!(times.is_sorted() && commands[0].2[3] < commands[0].2[4]);
}
