//! Shares a queue with rocBLAS, or with cuBLAS on NVIDIA: a kernel of ours, their `saxpy`, and a
//! download, in order and with no wait in between.

use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};

use ironwave_backend_hip::{HipBackend, interop};
use ironwave_core::{ReadOnly, Runtime, Source};
use libloading::Library;

type Handle = *mut c_void;
type Create = unsafe extern "C" fn(*mut Handle) -> i32;
type SetStream = unsafe extern "C" fn(Handle, Handle) -> i32;
type Saxpy = unsafe extern "C" fn(Handle, i32, *const f32, *mut f32, i32, *mut f32, i32) -> i32;

const RAMP: &str = "__global__ void ramp(float *x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = i;
}";
const LEN: usize = 1 << 20;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let queue = Runtime::new(HipBackend::new())?.queue()?;
    let [file, create, set_stream, saxpy] = match queue.device().info().driver.starts_with("CUDA") {
        true => [
            "libcublas.so",
            "cublasCreate_v2",
            "cublasSetStream_v2",
            "cublasSaxpy_v2",
        ],
        false => [
            "librocblas.so",
            "rocblas_create_handle",
            "rocblas_set_stream",
            "rocblas_saxpy",
        ],
    };
    // SAFETY: these are the library's signatures, and it is never unloaded.
    let (create, set_stream, saxpy): (Create, SetStream, Saxpy) = unsafe {
        let blas = Box::leak(Box::new(Library::new(file)?));
        let [create, set_stream, saxpy] = [create, set_stream, saxpy].map(str::as_bytes);
        (
            *blas.get(create)?,
            *blas.get(set_stream)?,
            *blas.get(saxpy)?,
        )
    };

    let ramp = queue
        .context()
        .build_blocking(&Source::hip(RAMP))?
        .kernel("ramp")?;
    let (x, y) = (
        queue.buffer::<f32>(LEN)?,
        queue.upload(&vec![1.0_f32; LEN])?,
    );
    // SAFETY: the grid is the buffer's length.
    unsafe { queue.launch(&ramp, LEN, &x) }?;

    let [x_at, y_at] = [&x, &y].map(|it| it.device_address().unwrap_or(0) as usize);
    let [x_at, y_at] = [x_at, y_at].map(without_provenance_mut);
    // SAFETY: `saxpy` reads `x` and writes `y`, on the stream that it is given.
    let (statuses, _) = unsafe {
        interop::share(&queue, (ReadOnly(&x), &y), |stream| {
            let mut blas = null_mut();
            let created = create(&raw mut blas);
            [
                created,
                set_stream(blas, stream),
                saxpy(blas, LEN as i32, &2.0, x_at, 1, y_at, 1),
            ]
        })
    }?;
    assert_eq!(statuses, [0; 3]);

    let y = queue.download(&y)?.wait()?;
    assert!((0..LEN).all(|i| y[i] == 2.0 * i as f32 + 1.0));
    println!(
        "{file} computed y = 2x + 1 on {}",
        queue.device().info().name
    );
    Ok(())
}
