//! What only this backend does. The conformance suite covers the rest.

mod allocations;
mod child;

use std::process::ExitCode;

use ironwave_backend_opencl::OpenCl;
use ironwave_core::{DeviceKind, Error, Features, MemoryKind, Runtime, Source, Stage};
use libtest_mimic::{Arguments, Trial};

const ADD_ONE: &str = "kernel void add_one(global int *data) { data[get_global_id(0)] += 1; }";

fn main() -> ExitCode {
    if let Some(code) = child::serve() {
        return code;
    }
    let runtime = Runtime::new(OpenCl::new());
    let trial = |name: &str, test: fn()| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    macro_rules! trials {
        ($($module:ident::$name:ident),* $(,)?) => {
            [$(trial(stringify!($name), $module::$name)),*]
        };
    }
    let mut trials = Vec::from(trials![
        child::a_broken_loader_says_what_to_install,
        child::a_library_that_is_no_loader_says_what_to_install,
        child::no_driver_says_what_to_install,
    ]);
    let with_driver = trials![
        self::a_platform_is_picked_by_part_of_its_name,
        self::without_svm_there_are_no_addresses,
        self::allocations_end_at_the_devices_memory,
        self::a_changed_byte_of_a_binary_never_reaches_the_driver,
        self::a_header_cannot_leave_its_folder,
        self::linked_kernels_may_have_no_parameter,
        self::a_kernel_with_no_parameter_hides_no_error,
        allocations::a_launch_does_not_allocate,
        child::a_buffer_that_moves_to_svm_keeps_its_contents,
        child::our_own_platform_is_never_entered,
        child::a_command_that_ends_abnormally_fails_what_is_pending,
    ];
    trials.extend(with_driver.map(|trial| {
        match &runtime {
            Ok(_) => trial,
            Err(_) => trial
                .with_kind("needs an OpenCL driver")
                .with_ignored_flag(true),
        }
    }));
    // On a CPU driver a kernel's fault is the process's own, so there is nothing to contain.
    if runtime.is_ok_and(|it| it.devices()[0].info().kind == DeviceKind::Gpu) {
        trials.extend(trials![child::a_real_fault_fails_what_is_pending]);
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn a_platform_is_picked_by_part_of_its_name() {
    let all = Runtime::new(OpenCl::new()).unwrap();
    let name = &all.devices().last().unwrap().info().platform;
    let picked = Runtime::new(OpenCl::new().with_platform(name[1..].to_uppercase())).unwrap();
    assert!(
        picked
            .devices()
            .iter()
            .all(|it| it.info().platform == *name)
    );
    let error = Runtime::new(OpenCl::new().with_platform("abacus")).unwrap_err();
    assert!(matches!(error, Error::Unavailable { .. }), "{error}");
    let text = error.to_string();
    assert!(text.contains("`abacus`") && text.contains(name), "{text}");
}

fn without_svm_there_are_no_addresses() {
    let queue = Runtime::new(OpenCl::new().with_svm(false))
        .unwrap()
        .queue()
        .unwrap();
    assert!(
        !queue
            .device()
            .info()
            .features
            .contains(Features::MANAGED_MEMORY)
    );
    for kind in [MemoryKind::Device, MemoryKind::Pinned] {
        let buffer = queue.context().buffer_in::<u8>(kind, 0, 1).unwrap();
        assert_eq!(buffer.device_address(), None);
    }
}

fn allocations_end_at_the_devices_memory() {
    // Plain buffers that are never used take no real memory.
    let queue = Runtime::new(OpenCl::new().with_svm(false))
        .unwrap()
        .queue()
        .unwrap();
    let info = queue.device().info();
    let size = info.max_allocation.min(1 << 30);
    let allocate = || queue.buffer::<u8>(size as usize);
    let mut held: Vec<_> = (0..info.global_memory / size)
        .map(|_| allocate().unwrap())
        .collect();
    assert!(matches!(allocate(), Err(Error::OutOfMemory { .. })));
    held.pop();
    allocate().unwrap();
}

fn a_changed_byte_of_a_binary_never_reaches_the_driver() {
    let context = Runtime::new(OpenCl::new()).unwrap().context().unwrap();
    let program = context.build_blocking(&Source::opencl(ADD_ONE)).unwrap();
    let good = program.binary().unwrap();
    for at in (0..good.len()).step_by(good.len() / 100) {
        let mut bad = good.clone();
        bad[at] ^= 1;
        let loaded = context.build_blocking(&Source::binary(bad));
        assert!(matches!(loaded, Err(Error::Binary(_))), "byte {at}");
    }
}

fn a_header_cannot_leave_its_folder() {
    let context = Runtime::new(OpenCl::new()).unwrap().context().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let absolute = folder.path().join("a.h");
    for name in ["../a.h", absolute.to_str().unwrap(), ""] {
        let built = context.build_blocking(&Source::opencl(ADD_ONE).with_header(name, ""));
        assert!(matches!(built, Err(Error::Invalid { .. })), "{name}");
    }
    assert!(!absolute.exists());
}

fn a_kernel_with_no_parameter_hides_no_error() {
    let queue = Runtime::new(OpenCl::new()).unwrap().queue().unwrap();
    let text = "int absent(void);
        kernel void put(global int *out) { *out = absent(); }
        kernel void nothing(void) {}";
    let error = queue.context().build_blocking(&Source::opencl(text));
    let error = error.map(drop).unwrap_err().to_string();
    assert!(error.contains("absent"), "{error}");
}

fn linked_kernels_may_have_no_parameter() {
    let runtime = Runtime::new(OpenCl::new()).unwrap();
    let queue = runtime.queue().unwrap();
    let translate = |source: Source, stage| {
        let binary = runtime.translate_blocking(queue.device(), &source, stage);
        binary.unwrap().bytes
    };
    let caller = "int two(void); kernel void put(global int *out) { *out = two(); }";
    for rest in ["", "kernel void nothing(void) {}"] {
        let texts = [
            format!("{caller} {rest}"),
            "int two(void) { return 2; }".into(),
        ];
        let objects = texts.map(|text| translate(Source::opencl(text), Stage::Object));
        let linked = Source::binary(translate(Source::objects(objects), Stage::Executable));
        let program = queue.context().build_blocking(&linked).unwrap();
        assert_eq!(program.kernel("nothing").is_ok(), !rest.is_empty());
        let out = queue.zeros::<i32>(1).unwrap();
        // SAFETY: the kernel writes one element.
        unsafe { queue.launch(&program.kernel("put").unwrap(), 1, &out) }.unwrap();
        assert_eq!(queue.download(&out).unwrap().wait().unwrap(), [2]);
    }
}
