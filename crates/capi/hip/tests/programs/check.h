// Cases and checks. The program runs the one case that its argument names.
#pragma once
#include <hip/hip_runtime.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <vector>

inline std::map<std::string, void (*)()>& cases() {
  static std::map<std::string, void (*)()> all;
  return all;
}

#define CASE(name)                                              \
  static void case_##name();                                    \
  static bool listed_##name = (cases()[#name] = case_##name);   \
  static void case_##name()

inline void same(long long got, long long wanted, const char* text, const char* file, int line) {
  if (got != wanted) {
    fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, text, got, wanted);
    _Exit(1);
  }
}

#define EQ(got, wanted) same((long long)(got), (long long)(wanted), #got, __FILE__, __LINE__)
#define OK(call) EQ(call, hipSuccess)
#define TRUE(condition) EQ(!!(condition), 1)

// The value that a call writes through `&out`.
#define GET(type, call) ([&] { type out; OK(call); return out; }())

__global__ void add(int* x, int amount) { x[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void scale(int* x, int factor) { x[threadIdx.x] *= factor; }

inline int* zeros(size_t count) {
  int* x = GET(int*, hipMalloc(&out, count * sizeof(int)));
  OK(hipMemset(x, 0, count * sizeof(int)));
  OK(hipStreamSynchronize(nullptr));
  return x;
}

inline int* pinned(size_t count) {
  int* x = GET(int*, hipHostMalloc(&out, count * sizeof(int)));
  return static_cast<int*>(memset(x, 0, count * sizeof(int)));
}

inline int fetch(const int* x) { return GET(int, hipMemcpy(&out, x, sizeof out, hipMemcpyDefault)); }

inline hipStream_t stream(unsigned flags = hipStreamDefault) {
  return GET(hipStream_t, hipStreamCreateWithFlags(&out, flags));
}

// Holds a stream until `open`. A call that wrongly waits for that stream never returns.
struct Gate {
  int* flag = pinned(1);
  explicit Gate(hipStream_t held) { OK(hipStreamWaitValue32(held, flag, 1, hipStreamWaitValueEq)); }
  void open() { __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST); }
};

// Whether a stream is still busy after the device has had every chance to finish it.
inline bool stays_busy(hipStream_t busy) {
  for (int attempt = 0; attempt < 200; attempt++) {
    if (hipStreamQuery(busy) != hipErrorNotReady) return false;
  }
  return true;
}
