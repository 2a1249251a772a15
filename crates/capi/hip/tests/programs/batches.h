// Batches of copies, of hints, and of values to store and to wait for.

CASE(a_batch_of_copies_reads_each_source_when_it_says) {
  hipStream_t held = stream(hipStreamNonBlocking);
  int *x = zeros(3), *host = pinned(2), *other = zeros(1);
  Gate gate(held);
  struct { unsigned order; Location hints[2]; unsigned flags; } how[] = {{2}, {1}};
  void *dsts[] = {x, x + 1, x + 2}, *srcs[] = {host, host + 1, other};
  size_t sizes[] = {4, 4, 4}, starts[] = {0, 1}, failed = 0;
  auto copy = [&] { return LATER(hipMemcpyBatchAsync, dsts, srcs, sizes, size_t(3), how, starts, size_t(2), &failed, held); };
  host[0] = host[1] = 1;
  OK(copy());
  EQ(failed, SIZE_MAX);
  host[0] = host[1] = 2;
  gate.open();
  OK(hipStreamSynchronize(held));
  EQ(fetch(x) * 10 + fetch(x + 1), 12);
  sizes[2] = 8;
  EQ(copy(), hipErrorInvalidValue);
  EQ(failed, 2);
  EQ(fetch(x), 1);
}

CASE(an_extended_batch_copies_and_does_not_swap) {
  int *x = zeros(2), host[] = {3, 4};
  struct { unsigned order; Location hints[2]; unsigned flags, reserved[8]; } how[] = {{1}, {3, {}, 0x100}};
  void *dsts[] = {x + 1, x}, *srcs[] = {host, host + 1};
  size_t sizes[] = {4, 4}, starts[] = {0, 1}, two = 2;
  auto copy = [&](void* waits) {
    return LATER(hipExtMemcpyBatchAsync, dsts, srcs, sizes, nullptr, waits, nullptr, two, how, starts, two, nullptr);
  };
  OK(copy(nullptr));
  EQ(fetch(x) * 10 + fetch(x + 1), 43);
  EQ(copy(host), hipErrorNotSupported);
  how[1].flags = 0x200;
  EQ(copy(nullptr), hipErrorNotSupported);
  how[1].flags = 0x600;
  EQ(copy(nullptr), hipErrorInvalidValue);
  how[1] = {1, {}, 0, {1}};
  EQ(copy(nullptr), hipErrorInvalidValue);
}

CASE(a_pool_of_managed_memory) {
  enum { PINNED = 1, MANAGED = 2 };
  Location device = {1, 0};
  auto current = [&](int type) { return GET(hipMemPool_t, LATER(hipMemGetMemPool, &out, &device, type)); };
  hipMemPool_t usual = GET(hipMemPool_t, LATER(hipMemGetDefaultMemPool, &out, &device, MANAGED));
  TRUE(usual == current(MANAGED) && usual != current(PINNED));
  struct { unsigned type, handles; Location device; size_t rest[9]; } properties = {MANAGED, 0, device};
  hipMemPool_t own = GET(hipMemPool_t, LATER(hipMemPoolCreate, &out, &properties));
  EQ(LATER(hipMemSetMemPool, &device, PINNED, own), hipErrorInvalidValue);
  OK(LATER(hipMemSetMemPool, &device, MANAGED, own));
  TRUE(own == current(MANAGED));
  hipStream_t a = stream();
  int* x = GET(int*, hipMallocFromPoolAsync((void**)&out, 4, own, a));
  OK(hipStreamSynchronize(a));
  *x = 2;
  add<<<1, 1, 0, a>>>(x, 3);
  OK(hipStreamSynchronize(a));
  EQ(*x, 5);
  EQ(GET(hipPointerAttribute_t, hipPointerGetAttributes(&out, x)).isManaged, 1);
  OK(hipFreeAsync(x, a));

  // A captured allocation is the graph's, and so a device's.
  OK(hipStreamBeginCapture(a, hipStreamCaptureModeGlobal));
  x = GET(int*, hipMallocFromPoolAsync((void**)&out, 4, own, a));
  OK(hipMemsetAsync(x, 1, 4, a));
  hipGraph_t graph = GET(hipGraph_t, hipStreamEndCapture(a, &out));
  OK(hipGraphLaunch(GET(hipGraphExec_t, hipGraphInstantiate(&out, graph, nullptr, nullptr, 0)), a));
  EQ(fetch(x), 0x01010101);
  EQ(GET(hipPointerAttribute_t, hipPointerGetAttributes(&out, x)).isManaged, 0);
  OK(hipMemPoolDestroy(own));
  TRUE(usual == current(MANAGED));
  EQ(hipMemPoolDestroy(usual), hipErrorInvalidValue);
}

CASE(a_batch_of_boxes) {
  int *x = zeros(8), host[] = {1, 2, 3, 4}, back[8];
  struct Side { unsigned type; void* ptr; size_t row, rows; Location hint; };
  struct { Side src, dst; hipExtent extent; unsigned order, flags; } box = {{1, host}, {1, x, 16}, {8, 2, 1}, 3};
  OK(LATER(hipMemcpy3DBatchAsync, size_t(1), &box, nullptr, 0ull, nullptr));
  struct PeerSide { hipArray_t array; hipPos pos; hipPitchedPtr ptr; int device; };
  struct { PeerSide src, dst; hipExtent extent; } peer = {{nullptr, {}, {x, 16, 16, 2}}, {nullptr, {12}, {x, 16, 16, 2}}, {4, 2, 1}};
  OK(LATER(hipMemcpy3DPeer, &peer));
  OK(hipMemcpy(back, x, sizeof back, hipMemcpyDefault));
  TRUE(std::vector<int>(back, back + 8) == std::vector<int>({1, 2, 0, 1, 3, 4, 0, 3}));
}

CASE(hints_take_a_location) {
  void* x = GET(void*, hipMallocManaged(&out, 8192));
  auto attribute = [&](hipMemRangeAttribute which) { return GET(int, hipMemRangeGetAttribute(&out, 4, which, x, 8192)); };
  Location host = {2, 0}, device = {1, 0};
  OK(LATER(hipMemAdvise_v2, x, size_t(8192), hipMemAdviseSetPreferredLocation, host));
  EQ(attribute(hipMemRangeAttributePreferredLocation), hipCpuDeviceId);
  OK(LATER(hipMemPrefetchAsync_v2, x, size_t(8192), device, 0, nullptr));
  EQ(attribute(hipMemRangeAttributeLastPrefetchLocation), 0);
  size_t size = 8192, start = 0;
  OK(LATER(hipMemPrefetchBatchAsync, &x, &size, size_t(1), &host, &start, size_t(1), 0ull, nullptr));
  EQ(attribute(hipMemRangeAttributeLastPrefetchLocation), hipCpuDeviceId);
}

CASE(a_batch_of_values_runs_in_turn) {
  hipStream_t held = stream(hipStreamNonBlocking);
  int *x = zeros(4), *flag = pinned(1);
  MemOp ops[] = {{WRITE_32, x, 5}, {WAIT_32, flag, 1, hipStreamWaitValueEq}, {WRITE_64, x + 2, 7ull << 32}};
  OK(LATER(hipStreamBatchMemOp, held, 3, ops, 0));
  TRUE(stays_busy(held));
  EQ(fetch(x) * 10 + fetch(x + 3), 50);
  __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
  OK(hipStreamSynchronize(held));
  EQ(fetch(x + 3), 7);

  struct Batch { Handle ctx; unsigned count; MemOp* ops; unsigned flags; } batch = {nullptr, 3, ops, 0};
  hipGraph_t graph = GET(hipGraph_t, hipGraphCreate(&out, 0));
  Handle node = GET(Handle, LATER(hipGraphAddBatchMemOpNode, &out, graph, nullptr, size_t(0), &batch));
  hipGraphExec_t exec = instantiate(graph);
  ops[0].value = 6;
  OK(LATER(hipGraphExecBatchMemOpNodeSetParams, exec, node, &batch));
  EQ(GET(Batch, LATER(hipGraphBatchMemOpNodeGetParams, node, &out)).ops[0].value, 5);
  OK(hipGraphLaunch(exec, nullptr));
  EQ(fetch(x), 6);
}

CASE(sync_memops_makes_a_fill_wait) {
  int *x = zeros(1 << 22), on = 1;
  OK(LATER(hipPointerSetAttribute, &on, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, x));
  EQ(GET(int, hipPointerGetAttribute(&out, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, x + 1)), 1);
  OK(hipMemset(x, 1, 4 << 22));
  OK(hipStreamQuery(nullptr));
}
