//! hiprtc through its C symbols.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

use ironwave_amdgpu::{CodeObject, Compiler, Language, Target};
use libtest_mimic::{Arguments, Trial};

ironwave_capi_hiprtc::export!();

type Raw = *mut c_void;
type Strings = *const *const c_char;

// They are declared safe for brevity; every pointer below is null or valid.
unsafe extern "C" {
    safe fn hiprtcGetErrorString(result: c_uint) -> *const c_char;
    safe fn hiprtcVersion(major: *mut c_int, minor: *mut c_int) -> c_uint;
    safe fn hiprtcCreateProgram(
        out: *mut Raw,
        text: *const c_char,
        name: *const c_char,
        count: c_int,
        headers: Strings,
        names: Strings,
    ) -> c_uint;
    safe fn hiprtcDestroyProgram(program: *mut Raw) -> c_uint;
    safe fn hiprtcAddNameExpression(program: Raw, text: *const c_char) -> c_uint;
    safe fn hiprtcCompileProgram(program: Raw, count: c_int, options: Strings) -> c_uint;
    safe fn hiprtcGetLoweredName(
        program: Raw,
        text: *const c_char,
        out: *mut *const c_char,
    ) -> c_uint;
    safe fn hiprtcGetProgramLog(program: Raw, out: *mut u8) -> c_uint;
    safe fn hiprtcGetProgramLogSize(program: Raw, out: *mut usize) -> c_uint;
    safe fn hiprtcGetCode(program: Raw, out: *mut u8) -> c_uint;
    safe fn hiprtcGetCodeSize(program: Raw, out: *mut usize) -> c_uint;
    safe fn hiprtcGetBitcode(program: Raw, out: *mut u8) -> c_uint;
    safe fn hiprtcGetBitcodeSize(program: Raw, out: *mut usize) -> c_uint;
    safe fn hiprtcLinkCreate(
        count: c_uint,
        options: *const c_uint,
        values: *const Raw,
        out: *mut Raw,
    ) -> c_uint;
    safe fn hiprtcLinkAddFile(
        link: Raw,
        kind: c_uint,
        path: *const c_char,
        count: c_uint,
        options: Raw,
        values: Raw,
    ) -> c_uint;
    safe fn hiprtcLinkAddData(
        link: Raw,
        kind: c_uint,
        image: *const u8,
        size: usize,
        name: *const c_char,
        count: c_uint,
        options: Raw,
        values: Raw,
    ) -> c_uint;
    safe fn hiprtcLinkComplete(link: Raw, code: *mut *const u8, size: *mut usize) -> c_uint;
    safe fn hiprtcLinkDestroy(link: Raw) -> c_uint;
}

fn main() {
    let found = Compiler::new().find(Language::Hip, &Target::gfx90a());
    let trial = |name: &str, test: fn()| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let mut trials = vec![trial(
        "bad_arguments_give_errors",
        bad_arguments_give_errors,
    )];
    macro_rules! compiling {
        ($($test:ident),*) => {$(
            let compiling = trial(stringify!($test), $test);
            trials.push(match found {
                Ok(_) => compiling,
                Err(_) => compiling.with_kind("needs clang and HIP's headers").with_ignored_flag(true),
            });
        )*};
    }
    compiling!(
        name_expressions_give_symbols,
        logs_have_the_programs_own_lines,
        a_program_may_define_standard_names,
        a_program_may_include_standard_headers,
        separate_programs_link,
        sources_as_people_save_them
    );
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn text(pointer: *const c_char) -> String {
    // SAFETY: hiprtc has just returned it.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into()
}

fn create(source: &CStr) -> Raw {
    let mut program = null_mut();
    let (header, name) = (c"typedef float real;".as_ptr(), c"my/real.h".as_ptr());
    let result = hiprtcCreateProgram(
        &mut program,
        source.as_ptr(),
        c"mine.cu".as_ptr(),
        1,
        &header,
        &name,
    );
    assert_eq!(result, 0);
    program
}

fn compile(program: Raw, options: &[&CStr]) -> c_uint {
    let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
    hiprtcCompileProgram(program, options.len() as c_int, options.as_ptr())
}

fn fetch(
    program: Raw,
    size: extern "C" fn(Raw, *mut usize) -> c_uint,
    copy: extern "C" fn(Raw, *mut u8) -> c_uint,
) -> Vec<u8> {
    let mut len = 1;
    assert_eq!(size(program, &mut len), 0);
    let mut bytes = vec![0xaa; len + 1];
    assert_eq!(copy(program, bytes.as_mut_ptr()), 0);
    assert_eq!(bytes.pop(), Some(0xaa));
    bytes
}

fn log(program: Raw) -> String {
    String::from_utf8(fetch(program, hiprtcGetProgramLogSize, hiprtcGetProgramLog)).unwrap()
}

fn lowered(program: Raw, expression: &CStr) -> Result<String, c_uint> {
    let mut name = null();
    match hiprtcGetLoweredName(program, expression.as_ptr(), &mut name) {
        0 => Ok(text(name)),
        error => Err(error),
    }
}

fn built(program: Raw, options: &[&CStr]) -> CodeObject {
    assert_eq!(compile(program, options), 0, "{}", log(program));
    let code = fetch(program, hiprtcGetCodeSize, hiprtcGetCode);
    CodeObject::parse(&code, &Target::gfx90a()).unwrap()
}

fn bad_arguments_give_errors() {
    let (mut major, mut minor, mut size) = (0, 1, 0);
    assert_eq!(
        (hiprtcVersion(&mut major, &mut minor), major, minor),
        (0, 9, 0)
    );
    assert_eq!(hiprtcVersion(null_mut(), &mut minor), 3);
    assert_eq!(text(hiprtcGetErrorString(6)), "HIPRTC_ERROR_COMPILATION");
    assert_eq!(text(hiprtcGetErrorString(77)), "Invalid HIPRTC error code");

    let (mut program, mut link, empty) = (null_mut(), null_mut(), c"".as_ptr());
    assert_eq!(
        hiprtcCreateProgram(null_mut(), empty, null(), 0, null(), null()),
        4
    );
    for (source, count) in [(null(), 0), (empty, -1), (empty, 1)] {
        assert_eq!(
            hiprtcCreateProgram(&mut program, source, null(), count, null(), null()),
            3
        );
    }
    assert_eq!(
        hiprtcCreateProgram(&mut program, empty, null(), 0, null(), null()),
        0
    );
    assert_eq!(hiprtcCompileProgram(program, 1, &null()), 3);
    assert_eq!(hiprtcGetCodeSize(program, null_mut()), 3);
    assert_eq!(hiprtcGetBitcodeSize(program, &mut size), 4);
    assert_eq!(compile(program, &[c"--assemble"]), 5);
    assert!(log(program).contains("`--assemble`"));

    assert_eq!(hiprtcLinkCreate(0, null(), null(), &mut link), 0);
    let add = |kind, data: &[u8]| {
        hiprtcLinkAddData(
            link,
            kind,
            data.as_ptr(),
            data.len(),
            null(),
            0,
            null_mut(),
            null_mut(),
        )
    };
    assert_eq!((add(1, b"BC\xc0\xde"), add(100, b"text")), (3, 3));
    let (start, none) = (b"BC\xc0\xde".as_ptr(), null_mut());
    for size in [usize::MAX, u32::MAX as usize] {
        assert_eq!(
            hiprtcLinkAddData(link, 100, start, size, null(), 0, none, null_mut()),
            3
        );
    }
    for path in [empty, c"/dev/zero".as_ptr()] {
        assert_eq!(hiprtcLinkAddFile(link, 100, path, 0, none, null_mut()), 3);
    }
    assert_eq!(hiprtcLinkComplete(link, &mut null(), &mut size), 100);

    assert_eq!(hiprtcLinkDestroy(program), 3);
    assert_eq!(hiprtcDestroyProgram(&mut program), 0);
    for mut handle in [program, null_mut(), link] {
        assert_eq!(compile(handle, &[]), 4);
        assert_eq!(hiprtcGetCodeSize(handle, &mut size), 4);
        assert_eq!(hiprtcDestroyProgram(&mut handle), 4);
    }
    assert_eq!([link; 2].map(|link| hiprtcLinkDestroy(link)), [0, 3]);
}

fn name_expressions_give_symbols() {
    let names = [
        (c"n::f<unsigned int>", "_ZN1n1fIjEEvPT_"),
        (c"&n::f<real>", "_ZN1n1fIfEEvPT_"),
        (c"&n::table", "_ZN1n5tableE"),
        (c"n::scale", "_ZN1n5scaleE"),
        (c"plain", "plain"),
    ];
    for option in [c"-O3", c"-fgpu-rdc"] {
        let program = create(
            c"#include <my/real.h>
            namespace n {
            __device__ int table[4];
            __constant__ real scale;
            template <class T> __global__ void f(T *p) { *p = table[1] * scale; }
            }
            extern \"C\" __global__ void plain() {} // and no newline",
        );
        for (expression, _) in names {
            assert_eq!(hiprtcAddNameExpression(program, expression.as_ptr()), 0);
        }
        assert_eq!(lowered(program, c"plain"), Err(9));
        assert_eq!(compile(program, &[option]), 0, "{}", log(program));
        for (expression, symbol) in names {
            assert_eq!(lowered(program, expression).as_deref(), Ok(symbol));
        }
        assert_eq!(
            lowered(program, c"n::f< unsigned  int >").unwrap(),
            names[0].1
        );
        assert_eq!(lowered(program, c"n::f<int>"), Err(10));
        assert_eq!(hiprtcAddNameExpression(program, c"plain".as_ptr()), 8);
    }
}

fn logs_have_the_programs_own_lines() {
    let program = create(c"\n#warning careful\n__global__ void k(int *p) { *p = VALUE; }");
    assert_eq!(compile(program, &[]), 6);
    let errors = log(program);
    assert!(
        errors.contains("mine.cu:3:34: error") && errors.ends_with("\n\0"),
        "{errors}"
    );
    built(program, &[c"-DVALUE=1"]);
    assert!(log(program).contains("mine.cu:2:2: warning: careful"));
    built(
        program,
        &[
            c"-DVALUE=1",
            c"-w",
            c"--gpu-architecture=gfx90a:sramecc+:xnack-",
        ],
    );
    assert_eq!(log(program), "");
}

fn sources_as_people_save_them() {
    let saved = c"\u{feff}// caf\xe9\r\n\u{feff}__global__ void \\\r\nk() {}\r\n";
    let program = create(saved);
    built(program, &[]);
    assert_eq!(log(program), "");
    let wide = create(c"\xff\xfe_");
    assert_eq!(compile(wide, &[]), 6);
    assert!(log(wide).contains("save it as UTF-8"));
}

fn a_program_may_define_standard_names() {
    let program = create(
        c"#include <hip/hip_runtime.h>
        namespace std { struct string {}; }
        struct FILE {};
        extern \"C\" __global__ void k(half *p, ptrdiff_t n, void **q) {
            *p = __shfl(sinf(p[n]), 1);
            *q = malloc(4);
        }",
    );
    assert!(built(program, &[c"-Werror"]).kernel("k").is_some());
}

fn a_program_may_include_standard_headers() {
    let program = create(
        c"#include <type_traits>
        extern \"C\" __global__ void k(std::make_unsigned_t<int> *p) { assert(p); }",
    );
    assert!(built(program, &[]).kernel("k").is_some());
}

fn separate_programs_link() {
    let [caller, callee] = [
        c"__device__ int f(int); extern \"C\" __global__ void k(int *p) { *p = f(*p); }",
        c"__device__ int f(int n) { return n + 1; }",
    ]
    .map(|source| {
        let program = create(source);
        assert_eq!(compile(program, &[c"-fgpu-rdc"]), 0, "{}", log(program));
        fetch(program, hiprtcGetBitcodeSize, hiprtcGetBitcode)
    });
    let args = [c"-mllvm".as_ptr(), c"-inline-threshold=1".as_ptr()];
    let values = [args.as_ptr() as Raw, args.len() as Raw];
    let (mut link, mut code, mut size) = (null_mut(), null(), 0);
    assert_eq!(
        hiprtcLinkCreate(2, [10000, 10001].as_ptr(), values.as_ptr(), &mut link),
        0
    );
    let none = null_mut();
    assert_eq!(
        hiprtcLinkAddData(
            link,
            100,
            caller.as_ptr(),
            caller.len(),
            null(),
            0,
            none,
            none
        ),
        0
    );
    assert_eq!(hiprtcLinkComplete(link, &mut code, &mut size), 100);

    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/callee.bc");
    std::fs::write(path, callee).unwrap();
    let path = CString::new(path).unwrap();
    assert_eq!(
        hiprtcLinkAddFile(link, 100, path.as_ptr(), 0, none, none),
        0
    );
    assert_eq!(hiprtcLinkComplete(link, &mut code, &mut size), 0);
    // SAFETY: the link state owns the bytes.
    let code = unsafe { std::slice::from_raw_parts(code, size) };
    assert!(
        CodeObject::parse(code, &Target::gfx90a())
            .unwrap()
            .kernel("k")
            .is_some()
    );
}
