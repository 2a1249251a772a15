//! `libhiprtc.so.5`, the run-time compiler of ROCm 5.

ironwave_capi_hiprtc::export!();
