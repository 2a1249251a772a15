//! Compiling HIP, which needs more tools than OpenCL C does.

use ironwave_core::{DeviceKind, Error, Features, Grid, Program, Result, Source};

use super::building::answer;
use crate::fixture::{Fixture, LEN, assert_error, assert_same, launch};

cases! { HipCompiler;
    hip_source_runs_or_is_refused,
    an_error_names_its_file,
    templates_and_variables_go_by_their_plain_names,
    plain_kernels_tell_pointers_from_values,
    a_launch_may_have_all_local_memory,
    a_cooperative_grid_runs_or_is_refused,
    a_kernel_sees_all_that_the_one_before_wrote,
}

const KERNELS: &str = "
    #include <hip/hip_runtime.h>
    namespace maths {
    __device__ int total = 40;
    template <class T> __global__ void scale(T *data, T by) { data[threadIdx.x] *= by; }
    template __global__ void scale<float>(float *, float);
    template __global__ void scale<int>(int *, int);
    }
    __global__ void count() { maths::total += 2; }
    extern \"C\" __global__ void plain(unsigned long wide, int *unused, unsigned long *out) {
        *out = wide + (unused == nullptr);
    }
    __global__ void ends(int *out, int last) {
        extern __shared__ int words[];
        words[threadIdx.x * last] = threadIdx.x + 5;
        __syncthreads();
        out[threadIdx.x] = words[(1 - threadIdx.x) * last];
    }
    __device__ inline void mirror(const unsigned *from, unsigned *to) {
        unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
        to[at] = 3 * from[gridDim.x * blockDim.x - 1 - at] + at;
    }
    __global__ void relay(const unsigned *from, unsigned *to) { mirror(from, to); }
    __global__ void cached(const unsigned *__restrict__ from, unsigned *__restrict__ to) {
        mirror(from, to);
    }";

/// The kernels above, or `None` once their refusal has been checked.
fn program(f: &Fixture) -> Result<Option<Program>> {
    let built = f.context.build_blocking(&Source::hip(KERNELS));
    if f.has(Features::HIP_SOURCE) {
        return built.map(Some);
    }
    assert_error!(built, Error::Unsupported(_), "HIP");
    Ok(None)
}

fn hip_source_runs_or_is_refused(f: &Fixture) -> Result<()> {
    let text = "#include \"two.h\"
        extern \"C\" __global__ void answer(int *out) { *out = TWO * THREE; }";
    let source = Source::hip(text).with_header("two.h", "#define TWO 2");
    let answered = answer(
        f,
        &source.with_define("THREE", "(1 + 2)").with_option("-O2"),
    );
    if f.has(Features::HIP_SOURCE) {
        assert_eq!(answered?, 6);
    } else {
        assert_error!(answered, Error::Unsupported(_), "HIP");
    }
    Ok(())
}

fn an_error_names_its_file(f: &Fixture) -> Result<()> {
    let source = Source::hip("__global__ void k() { absent(); }").with_name("broken.hip");
    let built = f.context.build_blocking(&source);
    match f.has(Features::HIP_SOURCE) {
        true => assert_error!(built, Error::Build { .. }, "broken.hip", "absent"),
        false => assert_error!(built, Error::Unsupported(_), "HIP"),
    }
    Ok(())
}

fn templates_and_variables_go_by_their_plain_names(f: &Fixture) -> Result<()> {
    let Some(program) = program(f)? else {
        return Ok(());
    };
    let (scale, data) = (program.kernel("scale<float>")?, f.resident(&[1.5_f32; 2])?);
    launch(&f.queue, &scale, Grid::groups(1, 2), (&data, 4.0_f32))?;
    assert_eq!(f.read(&data)?, [6.0; 2]);
    let launched = launch(&f.queue, &scale, 1, (&data, 4_i32));
    assert_error!(launched, Error::Argument { index: 1, .. }, "float");
    assert_error!(program.kernel("scale"), Error::Invalid { .. }, "ambiguous");

    let total = program.variable::<i32>("total", 0)?;
    launch(&f.queue, &program.kernel("count")?, 1, ())?;
    assert_eq!(f.read(&total)?, [42]);
    assert_error!(program.variable::<i32>("sum", 0), Error::NotFound { .. });
    Ok(())
}

fn plain_kernels_tell_pointers_from_values(f: &Fixture) -> Result<()> {
    let Some(program) = program(f)? else {
        return Ok(());
    };
    let (plain, out) = (program.kernel("plain")?, f.queue.zeros::<u64>(1)?);
    let unused = f.queue.zeros::<i32>(1)?;
    launch(&f.queue, &plain, 1, (1_u64 << 40, &unused, &out))?;
    assert_eq!(f.read(&out)?, [1 << 40]);
    let launched = launch(&f.queue, &plain, 1, (&out, &unused, &out));
    assert_error!(launched, Error::Argument { index: 0, .. });
    Ok(())
}

fn a_launch_may_have_all_local_memory(f: &Fixture) -> Result<()> {
    let Some(program) = program(f)? else {
        return Ok(());
    };
    let (bytes, out) = (
        f.queue.device().info().local_memory,
        f.queue.zeros::<i32>(2)?,
    );
    let (grid, last) = (
        Grid::groups(1, 2).with_local_memory(bytes),
        bytes as i32 / 4 - 1,
    );
    launch(&f.queue, &program.kernel("ends")?, grid, (&out, last))?;
    assert_eq!(f.read(&out)?, [6, 5]);
    Ok(())
}

fn a_cooperative_grid_runs_or_is_refused(f: &Fixture) -> Result<()> {
    let data = f.queue.zeros::<u32>(2 * LEN)?;
    let launched = f.run(
        "advance",
        Grid::groups(2, LEN).with_cooperative(),
        (&data, 3_u32),
    );
    if !f.has(Features::COOPERATIVE_LAUNCH) {
        assert_error!(launched, Error::Launch { .. }, "cooperative");
        return Ok(());
    }
    launched?;
    assert_eq!(f.read(&data)?, [3; 2 * LEN]);
    Ok(())
}

/// A backend may let a kernel start before the end of the one before it, if nothing shows.
fn a_kernel_sees_all_that_the_one_before_wrote(f: &Fixture) -> Result<()> {
    let Some(program) = program(f)? else {
        return Ok(());
    };
    let kernels = [program.kernel("relay")?, program.kernel("cached")?];
    // Only NVIDIA's GPUs start kernels early, and a fault of that would be rare.
    let info = f.queue.device().info();
    let is_early = info.kind == DeviceKind::Gpu && !f.has(Features::CODE_OBJECTS);
    let (steps, sizes) = if is_early {
        (200, &[2, 64, 600][..])
    } else {
        (6, &[2][..])
    };
    for &groups in sizes {
        let mut expected = vec![1_u32; groups * LEN];
        let sides = [f.resident(&expected)?, f.resident(&expected)?];
        let chain = || {
            (0..steps).try_for_each(|step: usize| {
                let kernel = &kernels[usize::from(step % 5 == 4)];
                let args = (&sides[step % 2], &sides[1 - step % 2]);
                launch(&f.queue, kernel, Grid::groups(groups, LEN), args).map(drop)
            })
        };
        chain()?;
        f.queue.begin_capture()?;
        chain()?;
        let mut graph = f.queue.end_capture()?.instantiate()?;
        (0..3).try_for_each(|_| graph.launch(&f.queue).map(drop))?;
        for _ in 0..4 * steps {
            let mirrored = expected.iter().rev().zip(0..);
            expected = Vec::from_iter(mirrored.map(|(it, at)| it.wrapping_mul(3).wrapping_add(at)));
        }
        assert_same(&f.read(&sides[0])?, &expected, groups);
    }
    Ok(())
}
