// Versions, errors, contexts and devices.

CASE(versions_and_errors) {
  OK(hipInit(0));
  EQ(hipInit(1), hipErrorInvalidValue);
  EQ(GET(int, hipRuntimeGetVersion(&out)) / 10000000, 5);
  EQ(GET(int, hipDriverGetVersion(&out)) / 10000000, 5);
  EQ(hipDriverGetVersion(nullptr), hipErrorInvalidValue);
  EQ(hipPeekAtLastError(), hipErrorInvalidValue);
  std::thread([] { OK(hipPeekAtLastError()); }).join();
  EQ(hipGetLastError(), hipErrorInvalidValue);
  OK(hipGetLastError());
  EQ(hipSetDevice(9), hipErrorInvalidDevice);
  OK(hipSetDevice(0));
  OK(hipGetLastError());
  EQ(strcmp(hipGetErrorName(hipErrorOutOfMemory), "hipErrorOutOfMemory"), 0);
  EQ(strcmp(hipGetErrorString(hipErrorOutOfMemory), "out of memory"), 0);
}

CASE(context_stack) {
  EQ(hipCtxPopCurrent(nullptr), hipErrorInvalidContext);
  EQ(hipCtxPushCurrent(nullptr), hipErrorInvalidContext);
  hipCtx_t first, second;
  EQ(hipCtxCreate(&first, 0, 2), hipErrorInvalidValue);
  EQ(hipCtxCreate(nullptr, 0, 0), hipErrorInvalidValue);
  OK(hipCtxCreate(&first, hipDeviceScheduleYield, 0));
  OK(hipCtxCreate(&second, 0, 1));
  EQ(GET(hipCtx_t, hipCtxGetCurrent(&out)), second);
  EQ(GET(int, hipGetDevice(&out)), 1);
  std::thread([] {
    EQ(GET(int, hipGetDevice(&out)), 0);
    EQ(hipCtxPopCurrent(nullptr), hipErrorInvalidContext);
  }).join();
  EQ(GET(hipCtx_t, hipCtxPopCurrent(&out)), second);
  EQ(GET(hipCtx_t, hipCtxGetCurrent(&out)), first);
  EQ(GET(int, hipCtxGetDevice(&out)), 0);
  EQ(GET(unsigned, hipCtxGetFlags(&out)), hipDeviceScheduleYield);
  EQ(GET(int, hipCtxGetApiVersion(first, &out)), 4);
  EQ(GET(hipSharedMemConfig, hipCtxGetSharedMemConfig(&out)), hipSharedMemBankSizeFourByte);
  OK(hipCtxSetSharedMemConfig(hipSharedMemBankSizeEightByte));
  OK(hipCtxSetCacheConfig(hipFuncCachePreferL1));
  EQ(GET(hipSharedMemConfig, hipCtxGetSharedMemConfig(&out)), hipSharedMemBankSizeEightByte);
  EQ(GET(hipFuncCache_t, hipCtxGetCacheConfig(&out)), hipFuncCachePreferL1);
  int* x = pinned(1);
  add<<<1, 1>>>(x, 3);
  OK(hipCtxSynchronize());
  EQ(*x, 3);
  OK(hipCtxPushCurrent(first));
  OK(hipCtxSetCurrent(second));
  EQ(GET(hipFuncCache_t, hipCtxGetCacheConfig(&out)), hipFuncCachePreferNone);
  OK(hipCtxSetCurrent(nullptr));
  EQ(GET(hipCtx_t, hipCtxGetCurrent(&out)), first);
  OK(hipCtxDestroy(first));
  EQ(hipCtxPushCurrent(first), hipErrorInvalidContext);
  EQ(hipCtxPopCurrent(nullptr), hipErrorInvalidContext);
}

static int is_active(int device) {
  unsigned flags;
  return GET(int, hipDevicePrimaryCtxGetState(device, &flags, &out));
}

CASE(primary_context) {
  hipCtx_t primary;
  EQ(hipDevicePrimaryCtxRetain(&primary, 2), hipErrorInvalidDevice);
  EQ(hipDevicePrimaryCtxRelease(-1), hipErrorInvalidDevice);
  EQ(hipDevicePrimaryCtxRetain(nullptr, 0), hipErrorInvalidValue);
  EQ(is_active(1), 0);
  OK(hipDevicePrimaryCtxSetFlags(1, hipDeviceScheduleSpin));
  OK(hipDevicePrimaryCtxRetain(&primary, 1));
  EQ(GET(hipCtx_t, hipDevicePrimaryCtxRetain(&out, 1)), primary);
  EQ(hipDevicePrimaryCtxSetFlags(1, 0), hipErrorContextAlreadyInUse);
  OK(hipCtxPushCurrent(primary));
  EQ(GET(unsigned, hipCtxGetFlags(&out)), hipDeviceScheduleSpin);
  int *x = zeros(1), *host = pinned(1);
  OK(hipCtxPopCurrent(nullptr));
  OK(hipDevicePrimaryCtxRelease(1));
  EQ(is_active(1), 1);
  EQ(fetch(x), 0);
  OK(hipDevicePrimaryCtxRelease(1));
  EQ(is_active(1), 0);
  EQ(hipFree(x), hipErrorInvalidValue);
  OK(hipHostFree(host));
  EQ(hipDevicePrimaryCtxRelease(1), hipErrorInvalidContext);

  x = zeros(1);
  hipStream_t gone = stream();
  hipEvent_t kept = GET(hipEvent_t, hipEventCreate(&out));
  EQ(is_active(0), 1);
  OK(hipDevicePrimaryCtxReset(0));
  OK(hipEventDestroy(kept));
  EQ(is_active(0), 0);
  EQ(hipFree(x), hipErrorInvalidValue);
  EQ(hipStreamQuery(gone), hipErrorContextIsDestroyed);
}

CASE(properties_and_peers) {
  EQ(GET(int, hipGetDeviceCount(&out)), 2);
  hipDeviceProp_t device = GET(hipDeviceProp_t, hipGetDeviceProperties(&out, 1));
  EQ(strncmp(device.gcnArchName, "gfx90a", 6), 0);
  EQ(device.warpSize, 64);
  EQ(device.major, 9);
  EQ(device.maxThreadsDim[2], 1024);
  TRUE(device.arch.hasDoubles && device.arch.has3dGrid && !device.arch.hasDynamicParallelism);
  EQ(GET(int, hipDeviceGetAttribute(&out, hipDeviceAttributeMultiprocessorCount, 1)),
     device.multiProcessorCount);
  char bus[16];
  OK(hipDeviceGetPCIBusId(bus, sizeof bus, 1));
  EQ(GET(int, hipDeviceGetByPCIBusId(&out, bus)), 1);
  EQ(GET(size_t, hipDeviceGetLimit(&out, hipLimitMallocHeapSize)), device.totalGlobalMem);

  EQ(GET(int, hipDeviceCanAccessPeer(&out, 0, 1)), 1);
  EQ(hipDeviceDisablePeerAccess(1), hipErrorPeerAccessNotEnabled);
  OK(hipDeviceEnablePeerAccess(1, 0));
  EQ(hipDeviceEnablePeerAccess(1, 0), hipErrorPeerAccessAlreadyEnabled);
  int* near = zeros(1);
  OK(hipSetDevice(1));
  int* far = zeros(1);
  add<<<1, 1>>>(far, 5);
  OK(hipSetDevice(0));
  OK(hipMemcpyPeer(near, 0, far, 1, sizeof(int)));
  EQ(fetch(near), 5);
}

CASE(visible_devices) {
  setenv("HIP_VISIBLE_DEVICES", "1,7,0", 1);
  EQ(GET(int, hipGetDeviceCount(&out)), 1);
  EQ(fetch(zeros(1)), 0);
}

// stderr: hipErrorInvalidDeviceFunction
CASE(bad_handles) {
  int junk[16] = {};
  hipStream_t stale = stream();
  OK(hipStreamDestroy(stale));
  for (void* bad : {(void*)stale, (void*)junk, (void*)0xdeadbeef}) {
    EQ(hipStreamSynchronize((hipStream_t)bad), hipErrorContextIsDestroyed);
    EQ(hipEventRecord((hipEvent_t)bad, nullptr), hipErrorInvalidHandle);
    EQ(hipModuleUnload((hipModule_t)bad), hipErrorInvalidHandle);
    EQ(hipGraphLaunch((hipGraphExec_t)bad, nullptr), hipErrorInvalidValue);
    EQ(hipMemPoolDestroy((hipMemPool_t)bad), hipErrorInvalidValue);
    EQ(hipCtxDestroy((hipCtx_t)bad), hipErrorInvalidContext);
    EQ(hipFree(bad), hipErrorInvalidValue);
    EQ(hipLaunchKernel(bad, 1, 1, nullptr), hipErrorInvalidDeviceFunction);
  }
  EQ(hipStreamDestroy(nullptr), hipErrorInvalidHandle);
  int* freed = zeros(1);
  OK(hipFree(freed));
  EQ(hipMemcpy(junk, freed, 4, hipMemcpyDefault), hipErrorInvalidValue);
  hipModule_t module;
  EQ(hipModuleLoadData(&module, junk), hipErrorInvalidImage);
}

// stderr: ironwave: hipIpcOpenMemHandle: hipErrorNotSupported
CASE(an_ipc_handle_is_made_and_not_opened) {
  hipIpcMemHandle_t handle = GET(hipIpcMemHandle_t, hipIpcGetMemHandle(&out, zeros(1)));
  void* opened;
  EQ(hipIpcOpenMemHandle(&opened, handle, hipIpcMemLazyEnablePeerAccess), hipErrorNotSupported);
  EQ(hipIpcGetMemHandle(&handle, pinned(1)), hipErrorInvalidValue);
}

// stderr: ironwave: hipIpcCloseMemHandle: hipErrorNotSupported
CASE(unsupported_is_said_once) {
  EQ(hipIpcCloseMemHandle(nullptr), hipErrorNotSupported);
  EQ(hipIpcCloseMemHandle(nullptr), hipErrorNotSupported);
}
