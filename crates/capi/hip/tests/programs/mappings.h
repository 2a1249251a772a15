// Virtual memory management.

constexpr size_t GRAIN = 4096;

static hipMemAllocationProp on_device(int device = 0) {
  hipMemAllocationProp prop = {};
  prop.type = hipMemAllocationTypePinned;
  prop.location = {hipMemLocationTypeDevice, device};
  return prop;
}

static hipMemGenericAllocationHandle_t create(size_t size = GRAIN) {
  hipMemAllocationProp prop = on_device();
  return GET(hipMemGenericAllocationHandle_t, hipMemCreate(&out, size, &prop, 0));
}

static char* reserve(size_t size, void* hint = nullptr) {
  return (char*)GET(void*, hipMemAddressReserve(&out, size, 0, hint, 0));
}

static hipError_t allow(void* at, size_t size, hipMemAccessFlags flags = hipMemAccessFlagsProtReadWrite) {
  hipMemAccessDesc access = {{hipMemLocationTypeDevice, 0}, flags};
  return hipMemSetAccess(at, size, &access, 1);
}

// Adjacent mappings of separate allocations, which only the mappings keep alive.
static char* adjacent(int count) {
  char* base = reserve(count * GRAIN);
  for (int i = count - 1; i >= 0; i--) {
    hipMemGenericAllocationHandle_t handle = create();
    OK(hipMemMap(base + i * GRAIN, GRAIN, 0, handle, 0));
    OK(hipMemRelease(handle));
  }
  OK(allow(base, count * GRAIN));
  return base;
}

struct __attribute__((packed, aligned(4))) Four { int at[4]; };
struct __attribute__((packed, aligned(4))) Eight { int at[8]; };
__global__ void add_fours(Four* x) {
  Four mine = x[threadIdx.x];
  for (int& value : mine.at) value += 1;
  x[threadIdx.x] = mine;
}
__global__ void sum_uniform(const Eight* __restrict__ x, int* __restrict__ sum) {
  Eight all = *x;
  *sum = 0;
  for (int value : all.at) *sum += value;
}

CASE(the_host_gets_no_access_to_a_devices_memory) {
  hipMemAccessDesc access = {{hipMemLocationType(2), 0}, hipMemAccessFlagsProtReadWrite};
  EQ(hipMemSetAccess(adjacent(1), GRAIN, &access, 1), hipErrorInvalidValue);
}

CASE(work_crosses_adjacent_mappings) {
  TRUE(GET(int, hipDeviceGetAttribute(&out, hipDeviceAttribute_t(89), 0)));
  hipMemAllocationProp prop = on_device();
  EQ(GET(size_t, hipMemGetAllocationGranularity(&out, &prop, hipMemAllocationGranularityMinimum)), GRAIN);
  int* x = (int*)adjacent(3);
  std::vector<int> host(3 * 1024), back(host.size());
  for (size_t i = 0; i < host.size(); i++) host[i] = i;
  auto download = [&] { OK(hipMemcpy(back.data(), x, 3 * GRAIN, hipMemcpyDeviceToHost)); };
  OK(hipMemcpyAsync(x, host.data(), 3 * GRAIN, hipMemcpyHostToDevice, nullptr));
  add<<<12, 256>>>(x, 10);
  add_fours<<<1, 8>>>((Four*)(x + 1024 - 14));
  int* sum = zeros(1);
  sum_uniform<<<1, 1>>>((Eight*)(x + 2048 - 3), sum);
  download();
  for (int i = 0; i < 3 * 1024; i++) EQ(back[i], i + 10 + (i >= 1010 && i < 1042));
  EQ(fetch(sum), 8 * (2045 + 10) + 28);

  host = back;
  OK(hipMemcpy(x + 100, x, 2 * GRAIN + 4, hipMemcpyDeviceToDevice));
  memmove(&host[100], &host[0], 2 * GRAIN + 4);
  OK(hipMemsetD32(x + 1000, 7, 100));
  std::fill_n(&host[1000], 100, 7);
  OK(hipMemset2D(x + 2000, 60, 0, 40, 9));
  for (int row = 0; row < 9; row++) std::fill_n(&host[2000 + 15 * row], 10, 0);
  download();
  TRUE(back == host);
  OK(hipMemcpy2D(back.data(), 400, x + 1, 1000, 400, 12, hipMemcpyDeviceToHost));
  for (int i = 0; i < 1200; i++) EQ(back[i], host[1 + i / 100 * 250 + i % 100]);
  EQ(hipMemset(x + 1, 0, 3 * GRAIN), hipErrorInvalidValue);
  OK(hipMemUnmap(x, 3 * GRAIN));
  OK(hipMemAddressFree(x, 3 * GRAIN));
}

CASE(an_allocation_keeps_its_bytes_wherever_it_is_mapped) {
  size_t before = GET(size_t, hipMemGetInfo(&out, nullptr));
  hipMemGenericAllocationHandle_t handle = create(2 * GRAIN), other = create();
  EQ(before - GET(size_t, hipMemGetInfo(&out, nullptr)), 3 * GRAIN);
  char *a = reserve(2 * GRAIN), *b = reserve(GRAIN, a + 2 * GRAIN);
  EQ(b, a + 2 * GRAIN);
  OK(hipMemMap(a, 2 * GRAIN, 0, handle, 0));
  OK(hipMemMap(b, GRAIN, 0, handle, 0));
  OK(hipMemRelease(handle));
  OK(allow(a, 3 * GRAIN));
  OK(hipMemset(a, 0, GRAIN));
  add<<<1, 1>>>((int*)a, 5);
  add<<<1, 1>>>((int*)b, 6);
  EQ(fetch((int*)a), 11);
  EQ(GET(hipMemGenericAllocationHandle_t, hipMemRetainAllocationHandle(&out, b + 8)), handle);
  EQ(GET(hipMemAllocationProp, hipMemGetAllocationPropertiesFromHandle(&out, handle)).location.type, hipMemLocationTypeDevice);

  add<<<1, 1>>>((int*)b, 1);
  OK(hipMemUnmap(a, 3 * GRAIN));
  OK(hipMemMap(a, GRAIN, 0, other, 0));
  OK(hipMemMap(a + GRAIN, GRAIN, 0, handle, 0));
  OK(allow(a, 2 * GRAIN));
  OK(hipMemset(a, 0, GRAIN));
  EQ(fetch((int*)(a + GRAIN)), 12);
  OK(hipMemUnmap(a, 2 * GRAIN));
  OK(hipMemRelease(handle));
  OK(hipMemRelease(other));
  EQ(hipMemRelease(other), hipErrorInvalidValue);
  EQ(GET(size_t, hipMemGetInfo(&out, nullptr)), before);
}

CASE(what_mappings_refuse) {
  hipMemGenericAllocationHandle_t handle = create(2 * GRAIN), refused;
  hipMemAllocationProp absent = on_device(99);
  EQ(hipMemCreate(&refused, GRAIN, &absent, 0), hipErrorInvalidDevice);
  void* none;
  EQ(hipMemAddressReserve(&none, GRAIN - 1, 0, nullptr, 0), hipErrorInvalidValue);
  EQ(hipMemAddressReserve(&none, size_t(1) << 60, 0, nullptr, 0), hipErrorOutOfMemory);
  char* base = reserve(4 * GRAIN);
  EQ(hipMemMap(base, 3 * GRAIN, 0, handle, 0), hipErrorInvalidValue);
  EQ(hipMemMap(base + 3 * GRAIN, 2 * GRAIN, 0, handle, 0), hipErrorInvalidValue);
  OK(hipMemMap(base, 2 * GRAIN, 0, handle, 0));
  EQ(hipMemMap(base + GRAIN, GRAIN, 0, handle, 0), hipErrorInvalidValue);
  EQ(hipMemset(base, 0, 4), hipErrorInvalidValue);
  EQ(allow(base, GRAIN), hipErrorInvalidValue);
  EQ(allow(base, 3 * GRAIN), hipErrorInvalidValue);
  OK(allow(base, 2 * GRAIN, hipMemAccessFlagsProtRead));
  hipMemLocation first = {hipMemLocationTypeDevice, 0};
  EQ(GET(unsigned long long, hipMemGetAccess(&out, &first, base + 5)), hipMemAccessFlagsProtRead);
  fetch((int*)base);
  EQ(hipMemset(base, 0, 4), hipErrorInvalidValue);
  EQ(hipFree(base), hipErrorInvalidValue);
  EQ(hipMemUnmap(base, GRAIN), hipErrorInvalidValue);
  EQ(hipMemAddressFree(base, 4 * GRAIN), hipErrorInvalidValue);
  OK(hipMemUnmap(base, 2 * GRAIN));
  EQ(hipMemUnmap(base, 2 * GRAIN), hipErrorInvalidValue);
  EQ(hipMemAddressFree(base, GRAIN), hipErrorInvalidValue);
  OK(hipMemAddressFree(base, 4 * GRAIN));
}

// stderr: is mapped with no access
CASE(a_kernel_needs_access) {
  char* base = reserve(GRAIN);
  OK(hipMemMap(base, GRAIN, 0, create(), 0));
  add<<<1, 1>>>((int*)base, 1);
  EQ(hipDeviceSynchronize(), hipErrorIllegalAddress);
  OK(hipDeviceReset());
}

// stderr: which cannot be written
CASE(a_kernel_cannot_write_a_read_only_mapping) {
  char* base = adjacent(1);
  OK(allow(base, GRAIN, hipMemAccessFlagsProtRead));
  add<<<1, 1>>>((int*)base, 1);
  EQ(hipDeviceSynchronize(), hipErrorIllegalAddress);
  OK(hipDeviceReset());
}
