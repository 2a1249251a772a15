// The records of hip_profiler_ext.h.

struct Activity {
  uint64_t op : 3, is_graph : 1, copy_kind : 4, : 8, device : 16, queue : 16, : 16;
  uint64_t begin, end;
  union { uint64_t bytes; const char* kernel; };
  uint32_t count;
  const Activity* next;
  union { uint32_t dimensions[6]; struct { const void *src, *dst; }; };
  char rest[56];
};

struct CallRecord {
  const char* name;
  uint64_t has_activity, thread, start, end;
  hipStream_t stream;
  void *internal, *memory1, *memory2;
  uint64_t size;
  uint32_t number;
  char rest[44];
  Activity gpu;
};

// The only record of a call.
static const CallRecord& record_of(const char* name) {
  const CallRecord* const* chunks;
  size_t chunk_count, chunk_size, total;
  OK(LATER(hipProfilerGetRecordsExt, &chunks, &chunk_count, &chunk_size, &total));
  std::vector<const CallRecord*> found;
  for (size_t i = 0; i < total; i++) {
    const CallRecord* record = &chunks[i / chunk_size][i % chunk_size];
    if (!strcmp(record->name, name)) found.push_back(record);
  }
  EQ(found.size(), 1);
  return *found[0];
}

CASE(a_profile_has_calls_and_their_commands) {
  OK(hipSetDevice(1));
  hipStream_t a = stream();
  int *host = pinned(6), *x = zeros(6);
  OK(hipStreamBeginCapture(a, hipStreamCaptureModeGlobal));
  for (int i = 1; i <= 3; i++) add<<<1, i, 0, a>>>(x, 1);
  hipGraph_t graph = GET(hipGraph_t, hipStreamEndCapture(a, &out));
  hipGraphExec_t exec = GET(hipGraphExec_t, hipGraphInstantiate(&out, graph, nullptr, nullptr, 0));

  EQ(GET(uint64_t, LATER(hipProfilerEnableExt, &out, 0ull)), 0);
  void* spare = GET(void*, hipMalloc(&out, 100));
  add<<<2, 3, 0, a>>>(x, 1);
  OK(hipGraphLaunch(exec, a));
  OK(hipMemcpyAsync(host, x, 24, hipMemcpyDeviceToHost, a));
  TRUE(GET(uint64_t, LATER(hipProfilerDisableExt, &out)) >= 4);
  OK(hipMalloc(&x, 4));

  const CallRecord &allocation = record_of("hipMalloc"), &launch = record_of("hipLaunchKernel");
  TRUE(allocation.memory1 == spare && allocation.size == 100 && !allocation.has_activity);
  TRUE(launch.has_activity && launch.stream == a && launch.start <= launch.gpu.begin);
  TRUE(launch.gpu.op == 0 && launch.gpu.device == 1 && strstr(launch.gpu.kernel, "add"));
  TRUE(launch.gpu.dimensions[0] == 2 && launch.gpu.dimensions[3] == 3);
  unsigned kernels = 0, all = 0;
  for (const Activity* it = &record_of("hipGraphLaunch").gpu; it; it = it->next, all++) {
    TRUE(it->is_graph);
    if (it->op == 0) EQ(it->dimensions[3], ++kernels);
  }
  TRUE(kernels == 3 && all == record_of("hipGraphLaunch").gpu.count);
  const Activity& copy = record_of("hipMemcpyAsync").gpu;
  TRUE(copy.op == 1 && copy.copy_kind == 4 && copy.bytes == 24 && copy.dst == host);
  TRUE(launch.gpu.begin < launch.gpu.end && launch.gpu.end < copy.begin);
}

// stdout: 1024 from 0, 1024 from 1024, waited, 3 from 2048
CASE(a_profile_arrives_in_chunks) {
  void (*print)(const CallRecord*, uint32_t, uint32_t, void*) = [](auto* records, auto count, auto first, void*) {
    for (uint32_t i = 0; i < count; i++) {
      EQ(records[i].number, first + i);
      if (!strcmp(records[i].name, "hipMemsetAsync")) TRUE(records[i].has_activity);
    }
    printf("%u from %u\n", count, first);
  };
  int* x = zeros(1);
  OK(LATER(hipProfilerRegisterChunkCallbackExt, print, nullptr));
  OK(LATER(hipProfilerEnableExt, nullptr, 0ull));
  for (int i = 0; i < 2050; i++) OK(hipMemsetAsync(x, 0, 4, nullptr));
  OK(hipDeviceSynchronize());
  puts("waited");
}
