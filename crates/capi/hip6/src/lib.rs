//! libamdhip64.so.6: the HIP runtime with the layouts and meanings of ROCm 6.

ironwave_capi_hip::library!(V6);
// Before ROCm 7 the runtime has the compiler in it too.
ironwave_capi_hiprtc::export!();
