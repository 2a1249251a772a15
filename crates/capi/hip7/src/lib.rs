//! libamdhip64.so.7: the HIP runtime with the layouts and meanings of ROCm 7.

ironwave_capi_hip::library!(V7);
