//! `libhiprtc.so.7`, the run-time compiler of ROCm 7.

ironwave_capi_hiprtc::export!();
