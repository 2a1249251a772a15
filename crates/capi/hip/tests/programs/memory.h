// Memory, and which calls wait.

CASE(calls_that_do_not_wait) {
  int *a = zeros(4), *b = zeros(4), source[4] = {1, 2, 3, 4};
  Gate gate(nullptr);
  OK(hipMemset(b, 1, 16));
  OK(hipMemcpyAsync(a, source, 16, hipMemcpyHostToDevice));
  source[1] = -1;
  OK(hipMemcpy(b, a, 12, hipMemcpyDeviceToDevice));
  int* host = pinned(4);
  OK(hipMemcpyAsync(host, b, 16, hipMemcpyDeviceToHost));
  TRUE(stays_busy(nullptr));
  EQ(host[1], 0);
  gate.open();
  int pageable[4] = {};
  OK(hipMemcpyAsync(pageable, b, 16, hipMemcpyDeviceToHost));
  EQ(pageable[1], 2);
  EQ(pageable[3], 0x01010101);
  EQ(host[2], 3);
}

CASE(a_copy_within_another_device_does_not_wait) {
  OK(hipSetDevice(1));
  int *a = zeros(1), *b = zeros(1);
  Gate gate(nullptr);
  add<<<1, 1>>>(a, 4);
  OK(hipSetDevice(0));
  OK(hipMemcpy(b, a, 4, hipMemcpyDeviceToDevice));
  TRUE(stays_busy(nullptr));
  OK(hipSetDevice(1));
  scale<<<1, 1>>>(b, 3);
  gate.open();
  EQ(fetch(b), 12);
}

CASE(frees_wait_for_every_stream) {
  hipStream_t free = stream(hipStreamNonBlocking);
  int *x = pinned(1), *device = zeros(1), *host = pinned(1);
  add<<<1, 1, 0, free>>>(x, 1);
  OK(hipFree(device));
  EQ(*x, 1);
  add<<<1, 1, 0, free>>>(x, 1);
  OK(hipHostFree(host));
  EQ(*x, 2);
}

struct Link { char tag; int* target; double factor; };
__global__ void follow(Link direct, const Link* stored) {
  *direct.target = direct.tag * direct.factor + *stored->target;
}

CASE(pointers_inside_allocations_and_structs) {
  int* x = zeros(64);
  add<<<1, 8>>>(x + 40, 7);
  Link link = {0, x + 47, 0}, *stored = GET(Link*, hipMalloc(&out, sizeof link));
  OK(hipMemcpy(stored, &link, sizeof link, hipMemcpyDefault));
  follow<<<1, 1>>>(Link{4, x + 1, 2.5}, stored);
  EQ(fetch(x + 1), 17);
  EQ(fetch(x + 48), 0);
  OK(hipMemcpy(x + 41, x + 40, 8 * sizeof(int), hipMemcpyDefault));
  EQ(fetch(x + 48), 7);
  hipPointerAttribute_t known = GET(hipPointerAttribute_t, hipPointerGetAttributes(&out, x + 9));
  EQ(known.memoryType, hipMemoryTypeDevice);
  EQ(known.devicePointer, x + 9);
  size_t size;
  EQ(GET(void*, hipMemGetAddressRange(&out, &size, x + 9)), x);
  EQ(size, 256);
  EQ(hipPointerGetAttributes(&known, &size), hipErrorInvalidValue);
  EQ(hipMemset(x + 60, 0, 20), hipErrorInvalidValue);
  EQ(hipFree(x + 1), hipErrorInvalidValue);
  EQ(hipMalloc(&x, size_t(1) << 50), hipErrorOutOfMemory);
}

CASE(host_memory_kinds) {
  std::vector<int> own(64, 1);
  OK(hipHostRegister(own.data(), 256, hipHostRegisterMapped));
  EQ(hipHostRegister(own.data(), size_t(1) << 40, 0), hipErrorInvalidValue);
  EQ(hipHostRegister(&own[8], 4, 0), hipErrorHostMemoryAlreadyRegistered);
  add<<<1, 32>>>(GET(int*, hipHostGetDevicePointer((void**)&out, &own[32], 0)), 4);
  OK(hipHostUnregister(own.data()));
  EQ(own[31] * 10 + own[63], 15);
  EQ(hipHostUnregister(own.data()), hipErrorHostMemoryNotRegistered);

  int* managed = GET(int*, hipMallocManaged(&out, 8192));
  managed[0] = 3;
  OK(hipMemAdvise(managed, 4096, hipMemAdviseSetPreferredLocation, 1));
  auto place = hipMemRangeAttributePreferredLocation;
  EQ(GET(int, hipMemRangeGetAttribute(&out, 4, place, managed, 4096)), 1);
  EQ(GET(int, hipMemRangeGetAttribute(&out, 4, place, managed, 8192)), hipInvalidDeviceId);
  OK(hipMemPrefetchAsync(managed, 8192, 0));
  scale<<<1, 1>>>(managed, 5);
  OK(hipMemset(managed + 1, 0xff, 4));
  EQ(managed[0] + managed[1], 14);
}

CASE(boxes) {
  unsigned char host[3][4][5], back[2][2][3];
  for (int at = 0; at < 60; at++) (&host[0][0][0])[at] = at;
  hipPitchedPtr device = GET(hipPitchedPtr, hipMalloc3D(&out, {5, 4, 3}));
  hipMemcpy3DParms up = {nullptr, {}, {host, 5, 5, 4}, nullptr, {}, device, {5, 4, 3}, hipMemcpyDefault};
  OK(hipMemcpy3DAsync(&up));
  char* second = (char*)device.ptr + 4 * device.pitch;
  OK(hipMemset2D(second + 2, device.pitch, 99, 1, 3));
  hipMemcpy3DParms down = {nullptr, {1, 2, 1}, device, nullptr, {}, {back, 3, 3, 2}, {3, 2, 2}, hipMemcpyDefault};
  OK(hipMemcpy3D(&down));
  EQ(back[0][0][0], host[1][2][1]);
  EQ(back[0][0][1], 99);
  EQ(back[0][1][1], host[1][3][2]);
  EQ(back[1][1][2], host[2][3][3]);
  OK(hipMemcpy2D(back, 3, second, device.pitch, 2, 4, hipMemcpyDeviceToHost));
  EQ(back[1][1][1], host[1][3][1]);
  EQ(hipMemcpy2D(back, 1, second, device.pitch, 2, 4, hipMemcpyDefault), hipErrorInvalidPitchValue);
  int* words = zeros(3);
  OK(hipMemsetD16(words, 0x1234, 3));
  EQ(fetch(words + 1), 0x1234);
}

__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int total = 100;
__managed__ int visits = 7;
__global__ void weigh() { atomicAdd(&total, weights[threadIdx.x]); atomicAdd(&visits, 1); }

CASE(variables) {
  EQ(visits++, 7);
  int heavy = 30;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(weights), &heavy, 4, 8));
  EQ(hipMemcpyToSymbol(HIP_SYMBOL(weights), &heavy, 4, 16), hipErrorInvalidValue);
  EQ(hipMemcpyToSymbol(HIP_SYMBOL(heavy), &heavy, 4), hipErrorInvalidSymbol);
  weigh<<<1, 4>>>();
  EQ(GET(int, hipMemcpyFromSymbol(&out, HIP_SYMBOL(total), 4)), 137);
  EQ(GET(size_t, hipGetSymbolSize(&out, HIP_SYMBOL(weights))), 16);
  OK(hipSetDevice(1));
  weigh<<<1, 4>>>();
  EQ(fetch((int*)GET(void*, hipGetSymbolAddress(&out, HIP_SYMBOL(total)))), 110);
  EQ(visits, 16);
}

CASE(pools) {
  hipStream_t a = stream(hipStreamNonBlocking), b = stream(hipStreamNonBlocking);
  hipMemPool_t pool = GET(hipMemPool_t, hipDeviceGetDefaultMemPool(&out, 0));
  auto bytes = [&](hipMemPoolAttr which) { return GET(uint64_t, hipMemPoolGetAttribute(pool, which, &out)); };
  Gate gate(a);
  void* first = GET(void*, hipMallocAsync(&out, 1024, a));
  OK(hipFreeAsync(first, a));
  void* other = GET(void*, hipMallocAsync(&out, 1024, b));
  TRUE(other != first);
  EQ(GET(void*, hipMallocFromPoolAsync(&out, 1024, pool, a)), first);
  EQ(bytes(hipMemPoolAttrUsedMemCurrent), 2048);
  OK(hipMemsetAsync(first, 0, 1024, a));
  add<<<1, 64, 0, a>>>((int*)first, 2);
  OK(hipFreeAsync(other, b));
  gate.open();
  OK(hipStreamSynchronize(a));
  EQ(fetch((int*)first + 63), 2);
  EQ(bytes(hipMemPoolAttrReservedMemCurrent), 1024);
  EQ(bytes(hipMemPoolAttrReservedMemHigh), 2048);
}

CASE(a_trim_keeps_memory_whose_free_has_not_run) {
  hipStream_t on = stream();
  hipMemPool_t pool = GET(hipMemPool_t, hipDeviceGetDefaultMemPool(&out, 0));
  uint64_t threshold = 1 << 20;
  OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
  auto trimmed = [&] {
    OK(hipMemPoolTrimTo(pool, 0));
    return GET(uint64_t, hipMemPoolGetAttribute(pool, hipMemPoolAttrReservedMemCurrent, &out));
  };
  void* block = GET(void*, hipMallocAsync(&out, 4096, on));
  Gate gate(on);
  OK(hipFreeAsync(block, on));
  EQ(trimmed(), 4096);
  gate.open();
  OK(hipStreamSynchronize(on));
  EQ(trimmed(), 0);
}
