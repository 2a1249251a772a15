// Launches, modules, shared libraries, faults, and the life of the process.

__global__ void __launch_bounds__(128) reverse(int* x) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  x[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

// stderr: ironwave: hipLaunchKernel: hipErrorInvalidConfiguration: cannot launch kernel
CASE(launch_limits_and_occupancy) {
  int* x = zeros(256);
  reverse<<<1, 128, 512>>>(x);
  EQ(fetch(x + 1), 126);
  reverse<<<1, 256, 1024>>>(x);
  EQ(hipGetLastError(), hipErrorInvalidConfiguration);
  add<<<0, 1>>>(x, 1);
  EQ(hipGetLastError(), hipErrorInvalidConfiguration);
  EQ(GET(hipFuncAttributes, hipFuncGetAttributes(&out, (void*)reverse)).maxThreadsPerBlock, 128);
  EQ(GET(int, hipOccupancyMaxActiveBlocksPerMultiprocessor(&out, reverse, 128, 0)), 16);
  EQ(GET(int, hipOccupancyMaxActiveBlocksPerMultiprocessor(&out, reverse, 128, 20000)), 3);
  int grid;
  EQ(GET(int, hipOccupancyMaxPotentialBlockSize(&grid, &out, reverse)), 128);
  EQ(grid, 16 * 104);
}

__global__ void exchange(int* x) {
  x[blockIdx.x] = blockIdx.x + 1;
  cooperative_groups::this_grid().sync();
  x[gridDim.x + blockIdx.x] = x[gridDim.x - 1 - blockIdx.x];
}

// stderr: hipErrorCooperativeLaunchTooLarge
CASE(cooperative_launch) {
  int* x = zeros(40);
  void* args[] = {&x};
  OK(hipLaunchCooperativeKernel(exchange, 20, 1, args, 0, nullptr));
  for (int block = 0; block < 20; block++) EQ(fetch(x + 20 + block), 20 - block);
  EQ(hipLaunchCooperativeKernel(exchange, 1 << 20, 1, args, 0, nullptr), hipErrorCooperativeLaunchTooLarge);
}

__global__ void exchange_across(int* x) {
  auto all = cooperative_groups::this_multi_grid();
  x[all.thread_rank()] += all.grid_rank() + 1;
  all.sync();
  x[all.size() + all.thread_rank()] = x[all.size() - 1 - all.thread_rank()];
}

// stderr: two of the streams are on one device
CASE(cooperative_launch_on_two_devices) {
  TRUE(GET(hipDeviceProp_t, hipGetDeviceProperties(&out, 0)).cooperativeMultiDeviceLaunch);
  int* x = pinned(24);
  void* args[] = {&x};
  hipLaunchParams both[2];
  for (int device : {0, 1}) {
    OK(hipSetDevice(device));
    both[device] = {(void*)exchange_across, 3, 2, args, 0, stream()};
  }
  add<<<1, 1, 0, both[1].stream>>>(x, 10);
  OK(hipLaunchCooperativeKernelMultiDevice(both, 2, 0));
  OK(hipStreamSynchronize(both[0].stream));
  for (int rank = 0; rank < 12; rank++) EQ(x[12 + rank], rank < 6 ? 2 : rank < 11 ? 1 : 11);
  both[1].stream = both[0].stream;
  EQ(hipLaunchCooperativeKernelMultiDevice(both, 2, 0), hipErrorInvalidDevice);
}

__global__ void accumulate(float* x) {
  unsafeAtomicAdd(x, 1.f);
  atomicAdd(x, 10.f);
}

// stderr: floating-point atomic on fine-grained memory
CASE(unsafe_atomics_miss_coherent_memory) {
  for (unsigned flags : {unsigned(hipHostMallocCoherent), unsigned(hipHostMallocNonCoherent)}) {
    float* x = GET(float*, hipHostMalloc(&out, sizeof(float), flags));
    *x = 0;
    accumulate<<<1, 1>>>(x);
    OK(hipDeviceSynchronize());
    EQ(*x, flags == hipHostMallocCoherent ? 10 : 11);
  }
}

// stderr: hipModuleLaunchKernel: hipErrorInvalidHandle
CASE(modules) {
  std::ifstream file("plugin.co", std::ios::binary);
  std::string image(std::istreambuf_iterator<char>(file), {});
  hipModule_t module;
  EQ(hipModuleLoad(&module, "absent.co"), hipErrorFileNotFound);
  for (bool from_file : {true, false}) {
    OK(from_file ? hipModuleLoad(&module, "plugin.co") : hipModuleLoadData(&module, image.data()));
    hipFunction_t count;
    EQ(hipModuleGetFunction(&count, module, "absent"), hipErrorNotFound);
    OK(hipModuleGetFunction(&count, module, "count"));
    struct { char step; int* seen; } packed = {3, zeros(1)};
    size_t size = sizeof packed;
    void* each[] = {&packed.step, &packed.seen};
    void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
    OK(hipModuleLaunchKernel(count, 1, 1, 1, 1, 1, 1, 0, nullptr, each, nullptr));
    OK(hipExtModuleLaunchKernel(count, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
    EQ(fetch(packed.seen), 46);
    EQ(fetch((int*)GET(void*, hipModuleGetGlobal(&out, &size, module, "counter"))), 46);
    OK(hipModuleUnload(module));
    EQ(hipModuleLaunchKernel(count, 1, 1, 1, 1, 1, 1, 0, nullptr, each, nullptr), hipErrorInvalidHandle);
  }
}

// stderr: `extra` has 8 bytes and kernel `_Z5scalePii` takes 12
CASE(zeros_follow_a_short_argument_buffer) {
  struct { int* x; int factor; } packed = {zeros(1), 5};
  add<<<1, 1>>>(packed.x, 1);
  hipFunction_t function = GET(hipFunction_t, LATER(hipGetFuncBySymbol, &out, scale));
  size_t size = sizeof packed.x;
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  for (int turn : {0, 1}) OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  EQ(fetch(packed.x), 0);
}

extern "C" void** __hipRegisterFatBinary(const void*);
extern "C" void __hipRegisterFunction(void**, const void*, char*, const char*, unsigned, void*, void*, void*, void*, int*);

// The archive is uncompressed, and holds the module as fat binary 3.
CASE(a_fat_binary_is_in_a_kpack_archive) {
  std::ifstream file("plugin.co", std::ios::binary);
  std::string code(std::istreambuf_iterator<char>(file), {});
  uint64_t table = 16 + code.size();
  uint32_t size = __builtin_bswap32(code.size());
  std::ofstream("main_gfx90a.kpack", std::ios::binary)
      << std::string("KPAK\1\0\0\0", 8) << std::string((char*)&table, 8) << code
      << "\202\245blobs\221\202\246offset\020\244size\316" << std::string((char*)&size, 4)
      << "\243toc\201\246main#3\201\246gfx90a\201\247ordinal" << '\0';
  static const char reference[] = "\202\253kernel_name\244main\262kpack_search_paths\221\264main_@GFXARCH@.kpack";
  static const struct { uint32_t magic, version; const void* reference; size_t index; } wrapper = {0x4b504948, 1, reference, 3};
  static char stub, name[] = "count";
  __hipRegisterFunction(__hipRegisterFatBinary(&wrapper), &stub, name, name, -1, nullptr, nullptr, nullptr, nullptr, nullptr);
  EQ(chdir("/"), 0);
  char step = 5;
  int* seen = zeros(1);
  void* each[] = {&step, &seen};
  OK(hipLaunchKernel(&stub, 1, 1, each, 0, nullptr));
  EQ(fetch(seen), 45);
}

using Plugin = hipError_t (*)(int*);

CASE(a_library_comes_and_goes) {
  int* x = zeros(1);
  for (int round = 0; round < 3; round++) {
    void* library = dlopen("./plugin.so", RTLD_NOW);
    TRUE(library);
    OK(((Plugin)dlsym(library, "run"))(x));
    EQ(dlclose(library), 0);
    add<<<1, 1>>>(x, round);
    EQ(fetch(x), 42 + round);
  }
}

// stderr: compile with --offload-arch=gfx90a
CASE(no_code_for_the_device) {
  int* x = zeros(1);
  EQ(((Plugin)dlsym(dlopen("./other-target.so", RTLD_NOW), "run"))(x), hipErrorNoBinaryForGpu);
  add<<<1, 1>>>(x, 1);
  EQ(fetch(x), 1);
}

// stderr: ironwave: warning: kernel `add` goes out of bounds
CASE(an_access_within_the_last_page_goes_on) {
  int* x = zeros(1);
  add<<<1, 2>>>(x, 1);
  EQ(fetch(x), 1);
}

// stderr: ironwave: hipErrorIllegalAddress: kernel `
CASE(a_fault_lasts_until_a_reset) {
  int* x = zeros(1);
  add<<<1, 2>>>(x + 1023, 1);
  static std::atomic<int> told;
  OK(hipStreamAddCallback(nullptr, [](hipStream_t, hipError_t status, void*) { told = status; }, nullptr, 0));
  EQ(hipDeviceSynchronize(), hipErrorIllegalAddress);
  EQ(hipMemset(x, 0, 4), hipErrorIllegalAddress);
  while (!told) std::this_thread::yield();
  EQ(told, hipErrorIllegalAddress);
  OK(hipDeviceReset());
  add<<<1, 1>>>(x = zeros(1), 1);
  EQ(fetch(x), 1);
}

__global__ void insist(int value) { assert(value == 1); }

// stderr: ironwave: hipErrorAssert
CASE(device_assert) {
  insist<<<1, 1>>>(1);
  OK(hipDeviceSynchronize());
  insist<<<1, 1>>>(2);
  EQ(hipDeviceSynchronize(), hipErrorAssert);
}

__global__ void borrow(int* x) {
  int* own = (int*)malloc(sizeof(int));
  *(volatile int*)own = threadIdx.x;
  x[threadIdx.x] = *(volatile int*)own * 2;
  free(own);
}

CASE(device_malloc) {
  int* x = zeros(8);
  borrow<<<1, 8>>>(x);
  EQ(fetch(x + 7), 14);
}

__global__ void greet(int number) { printf("device %d\n", number); }

// stdout: host 1, device 2, host 3, device 4
CASE(printing_keeps_its_order_to_the_end) {
  printf("host 1\n");
  greet<<<1, 1>>>(2);
  OK(hipDeviceSynchronize());
  printf("host 3\n");
  greet<<<1, 1>>>(4);
}

struct Static {
  int* x = getenv("USE_STATIC") ? zeros(1) : nullptr;
  // The compiler registers this file's kernels only after this has run.
  Static() { if (x) OK(hipMemsetD32(x, 1, 1)); }
  ~Static() {
    if (!x) return;
    add<<<1, 1>>>(x, 10);
    greet<<<1, 1>>>(fetch(x));
  }
} around_main;

// stdout: device 111
CASE(static_constructors_and_destructors) { add<<<1, 1>>>(around_main.x, 100); }

CASE(a_forked_child_starts_afresh) {
  int* x = zeros(1);
  add<<<1, 1>>>(x, 1);
  if (pid_t child = fork()) {
    int status = -1;
    waitpid(child, &status, 0);
    EQ(status, 0);
  } else {
    EQ(hipFree(x), hipErrorInvalidValue);
    add<<<1, 1>>>(x = zeros(1), 1);
  }
  EQ(fetch(x), 1);
}
