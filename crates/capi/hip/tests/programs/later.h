// What ROCm 5.2's headers lack. The functions are looked up, since AMD's library is the one that is linked.
#pragma once

// Calls a function with the types of the arguments that it is given.
#define LATER(name, ...) later(#name, ##__VA_ARGS__)

template <typename... Args> static hipError_t later(const char* name, Args... args) {
  void* function = dlsym(RTLD_DEFAULT, name);
  TRUE(function);
  return reinterpret_cast<hipError_t (*)(Args...)>(function)(args...);
}

using Handle = void*;

struct LaunchAttribute {
  unsigned id;
  alignas(8) int value[16];
};
enum { COOPERATIVE = 2, SYNC_POLICY = 3, CLUSTER = 4, PRIORITY = 8 };

struct MemOp {
  unsigned operation;
  void* address;
  uint64_t value;
  unsigned flags;
  uint64_t rest[2];
};
enum { WAIT_32 = 1, WRITE_32 = 2, WRITE_64 = 5 };

struct Location {
  unsigned type;
  int id;
};
