// Libraries, kernels, launches with attributes, and execution contexts.

CASE(a_library_lists_and_launches_its_kernels) {
  Handle library = GET(Handle, LATER(hipLibraryLoadFromFile, &out, "plugin.co", nullptr, nullptr, 0));
  Handle kernel = GET(Handle, LATER(hipLibraryGetKernel, &out, library, "count")), all[3] = {};
  EQ(GET(unsigned, LATER(hipLibraryGetKernelCount, &out, library)), 2);
  OK(LATER(hipLibraryEnumerateKernels, all, 3, library));
  TRUE((all[0] == kernel) != (all[1] == kernel) && !all[2]);
  Handle other = all[all[0] == kernel];
  TRUE(!strcmp(GET(const char*, LATER(hipKernelGetName, &out, other)), "_Z6triplev"));
  EQ(GET(Handle, LATER(hipKernelGetLibrary, &out, kernel)), library);
  size_t offset, size;
  OK(LATER(hipKernelGetParamInfo, kernel, size_t(1), &offset, &size));
  EQ(offset * 100 + size, 808);
  EQ(LATER(hipKernelGetParamInfo, kernel, size_t(2), &offset, &size), hipErrorInvalidValue);
  OK(LATER(hipKernelSetAttribute, 8, 1024, kernel, 0));
  EQ(GET(int, LATER(hipKernelGetAttribute, &out, 8, kernel, 0)), 1024);

  char step = 2;
  int* seen = zeros(1);
  void* args[] = {&step, &seen};
  OK(hipLaunchKernel(kernel, 1, 1, args, 0, nullptr));
  EQ(fetch(GET(int*, LATER(hipLibraryGetGlobal, &out, &size, library, "counter"))), 42);
  int* shared = GET(int*, LATER(hipLibraryGetManaged, &out, &size, library, "shared"));
  EQ(*shared * 10 + size, 74);
  OK(hipModuleLaunchKernel(GET(hipFunction_t, LATER(hipKernelGetFunction, &out, other)), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  OK(hipDeviceSynchronize());
  EQ(*shared, 21);
  EQ(LATER(hipLibraryGetManaged, &shared, &size, library, "counter"), hipErrorNotFound);
  OK(LATER(hipLibraryUnload, library));
  EQ(LATER(hipKernelGetLibrary, &library, kernel), hipErrorInvalidHandle);
}

CASE(bitcode_is_linked_into_a_module) {
  Handle link = GET(Handle, LATER(hipLinkCreate, 0, nullptr, nullptr, &out));
  OK(LATER(hipLinkAddFile, link, 100, "plugin.bc"));
  size_t size;
  void* code = GET(void*, LATER(hipLinkComplete, link, &out, &size));
  hipModule_t module = GET(hipModule_t, hipModuleLoadData(&out, code));
  OK(LATER(hipLinkDestroy, link));
  char step = 2;
  int* seen = zeros(1);
  void* args[] = {&step, &seen};
  OK(hipModuleLaunchKernel(GET(hipFunction_t, hipModuleGetFunction(&out, module, "count")), 1, 1, 1, 1, 1, 1, 0, nullptr, args, nullptr));
  EQ(fetch(seen), 42);
}

__global__ void read_next_block(int* x) {
  x[blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  x[4 + blockIdx.x] = x[(blockIdx.x + 1) % 4];
}

// stderr: the device has no clusters
CASE(a_launch_takes_attributes) {
  int* x = zeros(8);
  void* args[] = {&x};
  LaunchAttribute attributes[] = {{PRIORITY, {1}}, {COOPERATIVE, {1}}, {CLUSTER, {2, 1, 1}}};
  struct { dim3 grid, block; size_t shared; hipStream_t stream; LaunchAttribute* list; unsigned count; } config = {4, 1, 0, nullptr, attributes, 2};
  OK(LATER(hipLaunchKernelExC, &config, read_next_block, args));
  EQ(fetch(x + 4), 1);
  OK(hipMemset(x, 0, 32));
  struct { dim3 grid, block; unsigned shared; hipStream_t stream; LaunchAttribute* list; unsigned count; } driver = {4, 1, 0, nullptr, attributes, 2};
  Handle function = GET(Handle, LATER(hipGetFuncBySymbol, &out, read_next_block));
  OK(LATER(hipDrvLaunchKernelEx, &driver, function, args, nullptr));
  EQ(fetch(x + 6), 3);
  config.count = 3;
  EQ(LATER(hipLaunchKernelExC, &config, read_next_block, args), 1054);
  EQ(GET(size_t, LATER(hipOccupancyAvailableDynamicSMemPerBlock, &out, add, 4, 64)), 16 << 10);
}

CASE(a_kernel_node_stays_cooperative) {
  int* x = zeros(8);
  void* args[] = {&x};
  hipGraph_t graph = GET(hipGraph_t, hipGraphCreate(&out, 0));
  hipKernelNodeParams launch = {1, nullptr, (void*)read_next_block, 4, args, 0};
  hipGraphNode_t node = GET(hipGraphNode_t, hipGraphAddKernelNode(&out, graph, nullptr, 0, &launch));
  LaunchAttribute on = {COOPERATIVE, {1}}, found = {};
  OK(LATER(hipGraphKernelNodeSetAttribute, node, COOPERATIVE, on.value));
  OK(hipGraphKernelNodeSetParams(node, &launch));
  OK(LATER(hipGraphKernelNodeGetAttribute, node, COOPERATIVE, found.value));
  EQ(found.value[0], 1);
  hipGraphExec_t exec = instantiate(graph);
  OK(hipGraphExecKernelNodeSetParams(exec, node, &launch));
  OK(hipGraphLaunch(exec, nullptr));
  EQ(fetch(x + 5), 2);
}

CASE(streams_keep_attributes) {
  hipStream_t a = stream(), b = stream();
  LaunchAttribute spin = {SYNC_POLICY, {2}}, wrong = {SYNC_POLICY, {9}}, found = {};
  OK(LATER(hipStreamSetAttribute, a, SYNC_POLICY, spin.value));
  EQ(LATER(hipStreamSetAttribute, a, SYNC_POLICY, wrong.value), hipErrorInvalidValue);
  OK(LATER(hipStreamCopyAttributes, b, a));
  OK(LATER(hipStreamGetAttribute, b, SYNC_POLICY, found.value));
  EQ(found.value[0], 2);
  EQ(GET(int, hipDeviceGetAttribute(&out, hipDeviceAttribute_t(10019), 0)), 512);
  OK(LATER(hipDeviceSetLimit, 0x1002, size_t(1) << 20));
  EQ(GET(size_t, hipDeviceGetLimit(&out, hipLimit_t(0x1002))), 1 << 20);
}

CASE(a_green_context_groups_streams) {
  struct Resource { unsigned type, padding[23], count, rest[11]; } whole, parts[2], rest;
  OK(LATER(hipDeviceGetDevResource, 0, &whole, 1));
  unsigned count = 2;
  OK(LATER(hipDevSmResourceSplitByCount, parts, &count, &whole, &rest, 0, 8));
  EQ(count * parts[1].count + rest.count, whole.count);
  Handle desc = GET(Handle, LATER(hipDevResourceGenerateDesc, &out, parts, 2));
  Handle ctx = GET(Handle, LATER(hipGreenCtxCreate, &out, desc, 0, 0));

  int* x = zeros(1);
  hipStream_t outside = stream(hipStreamNonBlocking);
  hipEvent_t before = GET(hipEvent_t, hipEventCreate(&out)), after = GET(hipEvent_t, hipEventCreate(&out));
  Gate gate(outside);
  add<<<1, 1, 0, outside>>>(x, 2);
  OK(hipEventRecord(before, outside));
  OK(LATER(hipExecutionCtxSynchronize, ctx));
  OK(LATER(hipExecutionCtxWaitEvent, ctx, before));
  hipStream_t inside = GET(hipStream_t, LATER(hipExecutionCtxStreamCreate, &out, ctx, hipStreamNonBlocking, 0));
  EQ(GET(Resource, LATER(hipStreamGetDevResource, inside, &out, 1)).count, 16);
  scale<<<1, 1, 0, inside>>>(x, 3);
  OK(LATER(hipExecutionCtxRecordEvent, ctx, after));
  TRUE(stays_busy(inside));
  gate.open();
  OK(hipEventSynchronize(after));
  EQ(fetch(x), 6);
  OK(LATER(hipExecutionCtxDestroy, ctx));
  EQ(hipMemsetAsync(x, 0, 4, inside), 916);
  OK(hipStreamDestroy(inside));
}
