//! libamdhip64.so.5: the HIP runtime with the layouts and meanings of ROCm 5.

ironwave_capi_hip::library!(V5);
// Before ROCm 7 the runtime has the compiler in it too.
ironwave_capi_hiprtc::export!();
