// Streams, events and the order between them.

CASE(null_stream_waits_for_blocking_streams) {
  hipStream_t blocking = stream(), free = stream(hipStreamNonBlocking);
  int* x = pinned(2);
  Gate gate(blocking);
  add<<<1, 1, 0, blocking>>>(x, 2);
  scale<<<1, 1>>>(x, 10);
  TRUE(stays_busy(nullptr));
  add<<<1, 1, 0, free>>>(x + 1, 1);
  OK(hipStreamSynchronize(free));
  OK(hipSetDevice(1));
  add<<<1, 1>>>(x + 1, 1);
  OK(hipStreamSynchronize(nullptr));
  EQ(x[0] * 10 + x[1], 2);
  OK(hipSetDevice(0));
  gate.open();
  OK(hipStreamSynchronize(nullptr));
  EQ(x[0], 20);
}

CASE(blocking_streams_wait_for_the_null_stream) {
  hipStream_t blocking = stream(), free = stream(hipStreamNonBlocking);
  int* x = pinned(1);
  Gate never(free), gate(nullptr);
  add<<<1, 1>>>(x, 2);
  scale<<<1, 1, 0, blocking>>>(x, 10);
  // The per-thread stream has no work of its own, and is busy with the null stream's.
  TRUE(stays_busy(blocking) && stays_busy(hipStreamPerThread));
  gate.open();
  OK(hipStreamSynchronize(blocking));
  OK(hipStreamSynchronize(nullptr));
  EQ(*x, 20);
  TRUE(stays_busy(free));
  never.open();
}

CASE(per_thread_streams_are_apart) {
  Gate gate(hipStreamPerThread);
  int* x = pinned(1);
  std::thread([x] {
    add<<<1, 1, 0, hipStreamPerThread>>>(x, 1);
    OK(hipStreamSynchronize(hipStreamPerThread));
    EQ(*x, 1);
    add<<<1, 1, 0, hipStreamPerThread>>>(x, 1);
  }).join();
  std::thread([] { OK(hipStreamQuery(hipStreamPerThread)); }).join();
  EQ(hipStreamQuery_spt(nullptr), hipErrorNotReady);
  gate.open();
  OK(hipDeviceSynchronize());
  EQ(*x, 2);
}

CASE(a_wait_takes_the_latest_record) {
  hipStream_t a = stream(hipStreamNonBlocking), b = stream(hipStreamNonBlocking);
  hipEvent_t event = GET(hipEvent_t, hipEventCreate(&out));
  OK(hipEventQuery(event));
  OK(hipStreamWaitEvent(b, event, 0));
  Gate first(a);
  OK(hipEventRecord(event, a));
  OK(hipStreamSynchronize(b));
  OK(hipStreamWaitEvent(b, event, 0));
  Gate second(a);
  OK(hipEventRecord(event, a));
  TRUE(stays_busy(b));
  first.open();
  OK(hipStreamSynchronize(b));
  EQ(hipEventQuery(event), hipErrorNotReady);
  second.open();
  OK(hipEventSynchronize(event));
}

CASE(events_time_work) {
  hipEvent_t start = GET(hipEvent_t, hipEventCreate(&out)), stop = GET(hipEvent_t, hipEventCreate(&out));
  float time;
  EQ(hipEventElapsedTime(&time, start, stop), hipErrorInvalidHandle);
  int* x = zeros(64);
  Gate gate(nullptr);
  hipExtLaunchKernelGGL(add, 1, 64, 0, nullptr, start, stop, 0, x, 1);
  EQ(hipEventElapsedTime(&time, start, stop), hipErrorNotReady);
  gate.open();
  OK(hipEventSynchronize(stop));
  TRUE(GET(float, hipEventElapsedTime(&out, start, stop)) > 0);
}

__global__ void pause_for(long long ticks) {
  for (long long start = clock64(); clock64() - start < ticks;) {}
}

CASE(the_clock_rate_is_the_one_that_kernels_see) {
  hipEvent_t start = GET(hipEvent_t, hipEventCreate(&out)), stop = GET(hipEvent_t, hipEventCreate(&out));
  long long per_millisecond = GET(hipDeviceProp_t, hipGetDeviceProperties(&out, 0)).clockRate;
  hipExtLaunchKernelGGL(pause_for, 1, 1, 0, nullptr, start, stop, 0, 2000 * per_millisecond);
  OK(hipEventSynchronize(stop));
  EQ(GET(float, hipEventElapsedTime(&out, start, stop)), 2000);
}

CASE(callbacks_and_values) {
  hipStream_t a = GET(hipStream_t, hipStreamCreateWithPriority(&out, hipStreamNonBlocking, -7));
  hipStream_t b = stream(hipStreamNonBlocking);
  EQ(GET(int, hipStreamGetPriority(a, &out)), -1);
  EQ(GET(unsigned, hipStreamGetFlags(a, &out)), hipStreamNonBlocking);
  int* x = pinned(1);
  uint64_t* signal = GET(uint64_t*, hipExtMallocWithFlags((void**)&out, 8, hipMallocSignalMemory));
  *signal = 0;
  OK(hipStreamWaitValue64(b, signal, 1ull << 40, hipStreamWaitValueGte));
  scale<<<1, 1, 0, b>>>(x, 2);
  add<<<1, 1, 0, a>>>(x, 1);
  auto triple = [](hipStream_t, hipError_t status, void* x) { OK(status); *(int*)x *= 3; };
  OK(hipStreamAddCallback(a, triple, x, 0));
  OK(hipStreamWriteValue64(a, signal, 1ull << 41, 0));
  OK(hipStreamDestroy(a));
  OK(hipStreamSynchronize(b));
  EQ(*x, 6);
}

CASE(a_callback_cannot_wait_for_what_follows_it) {
  int* x = zeros(1);
  hipStream_t blocking = stream();
  Gate gate(blocking);
  auto waits = [](hipStream_t, hipError_t, void* x) {
    int value;
    EQ(hipMemcpy(&value, x, 4, hipMemcpyDeviceToHost), hipErrorIllegalState);
    EQ(hipStreamSynchronize(nullptr), hipErrorIllegalState);
    EQ(hipDeviceSynchronize(), hipErrorIllegalState);
    EQ(hipFree(x), hipErrorIllegalState);
    OK(hipMemsetAsync(x, 0, 4));
  };
  OK(hipStreamAddCallback(blocking, waits, x, 0));
  add<<<1, 1>>>(x, 1);
  gate.open();
  OK(hipStreamSynchronize(blocking));
  EQ(fetch(x), 0);
}

CASE(many_threads) {
  std::vector<std::thread> threads;
  for (int id = 1; id <= 8; id++) {
    threads.emplace_back([id] {
      OK(hipSetDevice(id % 2));
      hipStream_t own = stream();
      for (int round = 0; round < 20; round++) {
        int* x = zeros(128);
        add<<<2, 64, 0, own>>>(x, id);
        add<<<2, 64>>>(x, round);
        EQ(fetch(x + 127), id + round);
        OK(hipFree(x));
      }
    });
  }
  for (auto& thread : threads) thread.join();
}

CASE(the_null_stream_follows_a_destroyed_stream) {
  int* x = zeros(1);
  hipStream_t a = stream();
  Gate gate(a);
  add<<<1, 1, 0, a>>>(x, 2);
  TRUE(stays_busy(nullptr));
  OK(hipStreamDestroy(a));
  scale<<<1, 1>>>(x, 3);
  TRUE(stays_busy(nullptr));
  gate.open();
  EQ(fetch(x), 6);
}

CASE(destroying_an_event_twice_leaves_no_last_error) {
  hipEvent_t event = GET(hipEvent_t, hipEventCreate(&out));
  OK(hipEventDestroy(event));
  EQ(hipEventDestroy(event), hipErrorContextIsDestroyed);
  OK(hipGetLastError());
  EQ(hipEventDestroy(nullptr), hipErrorInvalidHandle);
  EQ(hipGetLastError(), hipErrorInvalidHandle);
}

// Only a run that names no seed follows priorities.
CASE(an_urgent_stream_overtakes) {
  if (*getenv("IRONWAVE_SEED")) return;
  hipStream_t streams[2];
  hipEvent_t halfway[2], ends[2];
  int* x[] = {zeros(1), zeros(1)};
  for (int i = 0; i < 2; i++) {
    streams[i] = GET(hipStream_t, hipStreamCreateWithPriority(&out, hipStreamNonBlocking, -i));
    for (hipEvent_t* mark : {&halfway[i], &ends[i]}) {
      for (int n = 0; n < 50; n++) add<<<1, 1, 0, streams[i]>>>(x[i], 1);
      OK(hipEventCreate(mark));
      OK(hipEventRecord(*mark, streams[i]));
    }
  }
  OK(hipDeviceSynchronize());
  TRUE(GET(float, hipEventElapsedTime(&out, ends[1], halfway[0])) > 0);
}
