//! `libhiprtc.so.6`, the run-time compiler of ROCm 6.

ironwave_capi_hiprtc::export!();
