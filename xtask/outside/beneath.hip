// HIP's features that lean on the HSA runtime in a way of their own. The argument names a case.
#include <hip/hip_runtime.h>

#include <string>
#include <vector>

#define EXPECT(fact) ((fact) ? (void)0 : (printf("line %d: %s\n", __LINE__, #fact), exit(3)))
#define OK(call) EXPECT((call) == hipSuccess)

__managed__ int managed;
__device__ int variable = 5;

__global__ void add(int *out, int addend) { *out += addend + variable; }
__global__ void sample(int *out, hipTextureObject_t texture) { *out = tex2D<int>(texture, 1, 1); }
__global__ void heap(int *out) {
    int *block = new int(7);
    printf("block %d\n", managed = *out = *block);
    delete block;
}

int *data;

int fetched(int *from) {
    int value = 0;
    OK(hipMemcpy(&value, from, 4, hipMemcpyDefault));
    return value;
}

void adds_to(int *place, hipStream_t stream = 0) {
    OK(hipMemsetAsync(place, 0, 4, stream));
    add<<<1, 1, 0, stream>>>(place, 2);
    OK(hipStreamSynchronize(stream));
    EXPECT(fetched(place) == 7);
}

void features() {
    int *place, pixels[] = {1, 2, 3, 4};
    hipStream_t stream;
    OK(hipStreamCreate(&stream));
    OK(hipMallocManaged(&place, 4));
    adds_to(place);
    OK(hipMallocAsync((void **)&place, 4, stream));
    adds_to(place, stream);
    OK(hipFreeAsync(place, stream));
    std::vector<int> own(4096);
    OK(hipHostRegister(own.data(), 4 * own.size(), 0));
    adds_to(own.data());
    OK(hipHostUnregister(own.data()));

    hipMemGenericAllocationHandle_t handle;
    hipMemAllocationProp properties{};
    properties.type = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    hipMemAccessDesc access{properties.location, hipMemAccessFlagsProtReadWrite};
    OK(hipMemCreate(&handle, 1 << 16, &properties, 0));
    OK(hipMemAddressReserve((void **)&place, 1 << 16, 0, nullptr, 0));
    OK(hipMemMap(place, 1 << 16, 0, handle, 0));
    OK(hipMemSetAccess(place, 1 << 16, &access, 1));
    adds_to(place);
    OK(hipMemUnmap(place, 1 << 16));

    heap<<<1, 1>>>(data);
    EXPECT(fetched(data) == 7 && managed == 7);

    hipResourceDesc resource{hipResourceTypeArray};
    hipTextureDesc sampler{};
    hipTextureObject_t texture;
    auto format = hipCreateChannelDesc<int>();
    OK(hipMallocArray(&resource.res.array.array, &format, 2, 2));
    OK(hipMemcpy2DToArray(resource.res.array.array, 0, 0, pixels, 8, 8, 2, hipMemcpyHostToDevice));
    OK(hipCreateTextureObject(&texture, &resource, &sampler, nullptr));
    sample<<<1, 1>>>(data, texture);
    EXPECT(fetched(data) == 4);

    static bool was_called;
    OK(hipLaunchHostFunc(stream, [](void *) { was_called = true; }, nullptr));
    OK(hipStreamSynchronize(stream));
    EXPECT(was_called);

    OK(hipSetDevice(1));
    OK(hipDeviceEnablePeerAccess(0, 0));
    adds_to(data);
}

void race() {
    hipStream_t streams[2];
    for (auto &stream : streams) OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    for (auto stream : streams) adds_to(data, stream);
    for (auto stream : streams) add<<<1, 1, 0, stream>>>(data, 1);
    OK(hipDeviceSynchronize());
}

void fault() {
    add<<<1, 1>>>(nullptr, 1);
    EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
}

int main(int, char **words) {
    std::string name = words[1];
    OK(hipMalloc(&data, 4));
    name == "race" ? race() : name == "fault" ? fault() : features();
}
