//! The table from `hip-runtime-sys`, over the ROCm that this program is linked with.

use ironwave::hip_backend::HipBackend;
use ironwave::{Error, Runtime, Source};

#[test]
fn the_linked_runtime_runs_or_finds_no_device() {
    match Runtime::new(HipBackend::linked()) {
        Ok(runtime) => {
            let queue = runtime.queue().unwrap();
            let buffer = queue.upload(&[1_u32, 2]).unwrap();
            assert_eq!(queue.download(&buffer).unwrap().wait().unwrap(), [1, 2]);
        }
        Err(Error::Unavailable { reason, .. }) => {
            assert!(
                reason.contains("libamdhip64") && reason.contains("no device"),
                "{reason}"
            );
        }
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn its_hiprtc_is_found() {
    let source = Source::hip("__global__ void k() { absent(); }");
    let error = HipBackend::linked().compile(&source, "gfx90a").unwrap_err();
    assert!(
        matches!(&error, Error::Build { log } if log.contains("absent")),
        "{error}"
    );
}
