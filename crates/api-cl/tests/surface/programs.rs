//! Building, compiling and linking, and the kernels that come of it.

use ironwave_api_cl::{Info, Object};

use crate::*;

cases! {
    BothWithClang: failed_builds_have_logs, binaries_load_again, objects_and_libraries_link,
        failed_links_have_logs, arguments_are_described_and_checked, ranges_are_checked;
    SimWithClang: groups_can_be_large_or_partial, sub_groups_are_as_reported, devices_can_differ_in_options,
        three_halves_leave_the_fourth_alone, binaries_of_the_first_release_load;
}

const STORE: &str = "kernel void k(global uint *p) { *p = VALUE; }";

fn run(fixture: &Fixture, program: &Arc<Program>) -> u32 {
    let (kernel, mem) = (Kernel::new(program, "k").unwrap(), fixture.buffer(&[0]));
    fixture.launch(&kernel, &mem, NdRange::new(&[1])).unwrap();
    fixture.read(&mem)[0]
}

fn reload(fixture: &Fixture, program: &Program) -> Arc<Program> {
    let files = program.binaries().unwrap();
    let files: Vec<_> = fixture
        .devices
        .iter()
        .cloned()
        .zip(files.iter().map(|it| &**it))
        .collect();
    Program::with_binaries(&fixture.context, &files).unwrap()
}

fn failed_builds_have_logs(fixture: &Fixture) {
    let program = Program::with_source(&fixture.context, STORE);
    let info = |name| program.build_info(&fixture.devices[0], name).unwrap();
    assert_eq!(
        code(program.build(&[], "-nonsense")),
        CL_INVALID_BUILD_OPTIONS
    );
    assert_eq!(code(program.build(&[], "")), CL_BUILD_PROGRAM_FAILURE);
    assert_eq!(
        info(CL_PROGRAM_BUILD_STATUS).number(),
        Some(CL_BUILD_ERROR.into())
    );
    assert!(info(CL_PROGRAM_BUILD_LOG).text().unwrap().contains("VALUE"));
    assert_eq!(
        code(Kernel::new(&program, "k")),
        CL_INVALID_PROGRAM_EXECUTABLE
    );
    program.build(&[], "-D VALUE=\"1 + 2\"").unwrap();
    assert_eq!(
        (run(fixture, &program), code(Kernel::new(&program, "j"))),
        (3, CL_INVALID_KERNEL_NAME)
    );
    let _kernel = Kernel::new(&program, "k").unwrap();
    assert_eq!(code(program.build(&[], "")), CL_INVALID_OPERATION);
}

fn binaries_load_again(fixture: &Fixture) {
    let kernel = fixture.kernel(STORE, "-DVALUE=7");
    let program = reload(fixture, kernel.program());
    assert_eq!(run(fixture, &program), 7);
    program.build(&[], "-DVALUE=8").unwrap();
    assert_eq!(run(fixture, &program), 7);
    let binary = program.binaries().unwrap().remove(0);
    let half = (fixture.devices[0].clone(), &binary[..binary.len() / 2]);
    assert_eq!(
        code(Program::with_binaries(&fixture.context, &[half])),
        CL_INVALID_BINARY
    );
}

fn compile(fixture: &Fixture, text: &str) -> Arc<Program> {
    let header = Program::with_source(&fixture.context, "uint twice(uint x);");
    let program = Program::with_source(
        &fixture.context,
        format!("#include \"dir/twice.h\"\n{text}"),
    );
    program
        .compile(&[], "", &[("dir/twice.h", &header)])
        .unwrap();
    program
}

const CALLER: &str = "kernel void k(global uint *p) { *p = twice(21); }";

fn objects_and_libraries_link(fixture: &Fixture) {
    let kind = |program: &Program| {
        program
            .build_info(&fixture.devices[0], CL_PROGRAM_BINARY_TYPE)
            .unwrap()
            .number()
    };
    let (caller, callee) = (
        compile(fixture, CALLER),
        compile(fixture, "uint twice(uint x) { return 2 * x; }"),
    );
    let library = Program::link(&fixture.context, &[], "-create-library", &[&callee]).unwrap();
    let (caller, library) = (reload(fixture, &caller), reload(fixture, &library));
    let linked = Program::link(&fixture.context, &[], "", &[&caller, &library]).unwrap();
    assert_eq!(
        [&caller, &library, &linked].map(|it| kind(it)),
        [Some(1), Some(2), Some(4)]
    );
    assert_eq!(run(fixture, &linked), 42);
    let again = Program::link(&fixture.context, &[], "", &[&linked]);
    assert_eq!(again.unwrap_err().error.code(), CL_INVALID_OPERATION);
}

/// The files are what the first release wrote for `CALLER` and `twice`. Never rewrite them.
fn binaries_of_the_first_release_load(fixture: &Fixture) {
    let files: [&[u8]; 3] = [
        include_bytes!("../stored/object.bin"),
        include_bytes!("../stored/library.bin"),
        include_bytes!("../stored/executable.bin"),
    ];
    let [object, library, executable] = files.map(|file| {
        let each = Vec::from_iter(fixture.devices.iter().map(|it| (it.clone(), file)));
        Program::with_binaries(&fixture.context, &each).unwrap()
    });
    let linked = Program::link(&fixture.context, &[], "", &[&object, &library]).unwrap();
    assert_eq!([run(fixture, &linked), run(fixture, &executable)], [42; 2]);
}

fn failed_links_have_logs(fixture: &Fixture) {
    let failed =
        Program::link(&fixture.context, &[], "", &[&compile(fixture, CALLER)]).unwrap_err();
    assert_eq!(failed.error.code(), CL_LINK_PROGRAM_FAILURE);
    let log = failed
        .program
        .unwrap()
        .build_info(&fixture.devices[0], CL_PROGRAM_BUILD_LOG);
    // PoCL does not say what is missing.
    let is_sim = fixture.platform.runtime().unwrap().backend() == "sim";
    let cause = if is_sim { "twice" } else { "" };
    let log = log.unwrap().text().unwrap();
    assert!(!log.is_empty() && log.contains(cause), "{log}");
}

fn arguments_are_described_and_checked(fixture: &Fixture) {
    let text = "kernel void k(global uint *restrict out, constant uint *table, local uint *own, uint2 add) {
        *own = add.y; *out = *own + (table ? *table : 0); }";
    let kernel = fixture.kernel(text, "");
    let info = |index, name| kernel.arg_info(index, name).unwrap();
    let spaces = [0, 1, 2, 3].map(|index| {
        info(index, CL_KERNEL_ARG_ADDRESS_QUALIFIER)
            .number()
            .unwrap()
    });
    assert_eq!(spaces, [0x119B, 0x119D, 0x119C, 0x119E]);
    assert_eq!(
        [0, 1].map(|index| info(index, CL_KERNEL_ARG_TYPE_QUALIFIER).number()),
        [Some(2), Some(1)]
    );
    assert_eq!(
        [CL_KERNEL_ARG_NAME, CL_KERNEL_ARG_TYPE_NAME].map(|name| info(3, name).text().unwrap()),
        ["add", "uint2"]
    );

    let set = |index, arg| code(kernel.set_arg(index, arg));
    assert_eq!(
        [
            set(3, KernelArg::Value(&[0; 4])),
            set(2, KernelArg::Local(0))
        ],
        [CL_INVALID_ARG_SIZE; 2]
    );
    assert_eq!(
        [set(4, KernelArg::Mem(None)), set(3, KernelArg::Mem(None))],
        [CL_INVALID_ARG_INDEX, CL_INVALID_ARG_VALUE]
    );
    let out = fixture.buffer(&[0]);
    let launch = |kernel: &Kernel| code(fixture.launch(kernel, &out, NdRange::new(&[1])));
    assert_eq!(launch(&kernel), CL_INVALID_KERNEL_ARGS);
    set(1, KernelArg::Mem(None));
    set(2, KernelArg::Local(4));
    set(3, KernelArg::Value(&[0, 0, 0, 0, 5, 0, 0, 0]));
    let copy = kernel.duplicate();
    kernel
        .set_arg(1, KernelArg::Mem(Some(&fixture.buffer(&[1]))))
        .unwrap();
    assert_eq!(
        [launch(&kernel), launch(&copy)],
        [CL_INVALID_MEM_OBJECT, CL_SUCCESS]
    );
    assert_eq!(fixture.read(&out), [5]);
}

const GROUP_SIZES: &str =
    "kernel void k(global uint *p) { p[get_global_id(0)] = get_local_size(0); }";

fn ranges_are_checked(fixture: &Fixture) {
    let (kernel, mem) = (fixture.kernel(GROUP_SIZES, ""), fixture.buffer(&[0; 5]));
    let launch = |range| code(fixture.launch(&kernel, &mem, range));
    assert_eq!(launch(NdRange::new(&[1; 4])), CL_INVALID_WORK_DIMENSION);
    assert_eq!(
        launch(NdRange::new(&[5]).with_local(&[2][..])),
        CL_INVALID_WORK_GROUP_SIZE
    );
    assert_eq!(
        launch(NdRange::new(&[1 << 20]).with_local(&[1 << 20][..])),
        CL_INVALID_WORK_ITEM_SIZE
    );
    assert_eq!(
        launch(NdRange::new(&[2]).with_offset(&[usize::MAX][..])),
        CL_INVALID_GLOBAL_OFFSET
    );
    assert_eq!(launch(NdRange::new(&[0])), CL_SUCCESS);
    assert_eq!(
        launch(
            NdRange::new(&[4])
                .with_local(&[2][..])
                .with_offset(&[1][..])
        ),
        CL_SUCCESS
    );
    assert_eq!(fixture.read(&mem), [0, 2, 2, 2, 2]);
}

fn groups_can_be_large_or_partial(fixture: &Fixture) {
    let (kernel, mem) = (
        fixture.kernel(GROUP_SIZES, "-cl-std=CL3.0"),
        fixture.buffer(&[0; 1026]),
    );
    let most = kernel
        .work_group_info(Some(&fixture.devices[0]), CL_KERNEL_WORK_GROUP_SIZE)
        .unwrap();
    assert_eq!(
        most.number(),
        fixture.devices[0]
            .info(CL_DEVICE_MAX_WORK_GROUP_SIZE)
            .unwrap()
            .number()
    );
    fixture
        .launch(&kernel, &mem, NdRange::new(&[1026]).with_local(&[1024][..]))
        .unwrap();
    assert_eq!(fixture.read(&mem)[1022..], [1024, 1024, 2, 2]);
}

fn sub_groups_are_as_reported(fixture: &Fixture) {
    let text = "kernel void k(global uint *p) { if (!get_local_id(0)) { p[0] = get_max_sub_group_size(); p[1] = get_num_sub_groups(); } }";
    let (kernel, mem) = (
        fixture.kernel(text, "-cl-std=CL3.0"),
        fixture.buffer(&[0; 2]),
    );
    let info = |name, input| {
        kernel
            .sub_group_info(Some(&fixture.devices[0]), name, &[input], 2)
            .unwrap()
    };
    for items in [10, 130] {
        fixture
            .launch(
                &kernel,
                &mem,
                NdRange::new(&[items]).with_local(&[items][..]),
            )
            .unwrap();
        let names = [
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
            CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE,
        ];
        assert_eq!(
            fixture.read(&mem),
            names.map(|name| info(name, items).number().unwrap() as u32)
        );
    }
    assert!(
        matches!(info(CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, 3), Info::Sizes(group) if group == [192, 1])
    );
}

fn devices_can_differ_in_options(fixture: &Fixture) {
    let program = Program::with_source(&fixture.context, STORE);
    program.build(&fixture.devices[1..], "-DVALUE=2").unwrap();
    let mem = fixture.buffer(&[0]);
    let launched = fixture.launch(
        &Kernel::new(&program, "k").unwrap(),
        &mem,
        NdRange::new(&[1]),
    );
    assert_eq!(code(launched), CL_INVALID_PROGRAM_EXECUTABLE);
    program.build(&fixture.devices[..1], "-DVALUE=1").unwrap();
    let second = Fixture {
        queue: Queue::new(&fixture.context, &fixture.devices[1], 0).unwrap(),
        context: fixture.context.clone(),
        ..Fixture::new(simulator(0))
    };
    assert_eq!([run(fixture, &program), run(&second, &program)], [1, 2]);
}

fn three_halves_leave_the_fourth_alone(fixture: &Fixture) {
    let text = "kernel void k(global half *p) { vstorea_half3(2 * vloada_half3(0, p), 1, p); }";
    let mem = fixture.buffer(&[0x4000_3c00, 0x4400, 0, 0x1234_0000]);
    let launched = fixture.launch(&fixture.kernel(text, ""), &mem, NdRange::new(&[1]));
    launched.unwrap();
    assert_eq!(fixture.read(&mem)[2..], [0x4400_4000, 0x1234_4800]);
}
