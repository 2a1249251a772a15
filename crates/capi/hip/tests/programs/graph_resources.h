// User objects, graph memory, external events, and descriptions of graphs.

CASE(a_user_object_outlives_its_graphs_and_launches) {
  static std::atomic<int> destroyed;
  auto destroy = +[](void* count) { ++*(std::atomic<int>*)count; };
  Handle object = GET(Handle, LATER(hipUserObjectCreate, &out, &destroyed, destroy, 2, 1));
  hipGraph_t graph = GET(hipGraph_t, hipGraphCreate(&out, 0)), outer = GET(hipGraph_t, hipGraphCreate(&out, 0));
  OK(LATER(hipGraphRetainUserObject, graph, object, 1, 1));
  OK(LATER(hipUserObjectRelease, object, 1));
  GET(hipGraphNode_t, hipGraphAddChildGraphNode(&out, outer, nullptr, 0, graph));
  OK(hipGraphDestroy(graph));
  hipGraphExec_t exec = instantiate(outer);
  OK(hipGraphDestroy(outer));
  hipStream_t held = stream();
  Gate gate(held);
  OK(hipGraphLaunch(exec, held));
  OK(hipGraphExecDestroy(exec));
  TRUE(stays_busy(held));
  EQ(destroyed, 0);
  gate.open();
  OK(hipStreamSynchronize(held));
  while (destroyed == 0) std::this_thread::yield();

  object = GET(Handle, LATER(hipUserObjectCreate, &out, &destroyed, destroy, 1, 1));
  OK(LATER(hipUserObjectRelease, object, 2));
  EQ(destroyed, 1);
  graph = GET(hipGraph_t, hipGraphCreate(&out, 0));
  OK(LATER(hipGraphRetainUserObject, graph, object, 2, 0));
  OK(LATER(hipUserObjectRelease, object, 1));
  OK(LATER(hipGraphReleaseUserObject, graph, object, 1));
  EQ(destroyed, 1);
  OK(LATER(hipGraphReleaseUserObject, graph, object, 5));
  EQ(destroyed, 1);
  OK(LATER(hipGraphReleaseUserObject, graph, object, 1));
  EQ(destroyed, 2);
}

// stderr: memory that the last launch allocated is not freed
CASE(graph_memory_is_counted_and_must_be_freed) {
  auto bytes = [](int which) { return GET(size_t, LATER(hipDeviceGetGraphMemAttribute, 0, which, &out)); };
  size_t before = GET(size_t, hipMemGetInfo(&out, nullptr));
  hipStream_t a = stream();
  OK(hipStreamBeginCapture(a, hipStreamCaptureModeGlobal));
  int* x = GET(int*, hipMallocAsync((void**)&out, 4096, a));
  OK(hipMemsetAsync(x, 1, 4096, a));
  hipGraph_t graph = GET(hipGraph_t, hipStreamEndCapture(a, &out));
  hipGraphExec_t plain = instantiate(graph);
  hipGraphExec_t second;
  EQ(hipGraphInstantiate(&second, graph, nullptr, nullptr, 0), hipErrorNotSupported);
  EQ(bytes(0), 0);
  OK(hipGraphLaunch(plain, a));
  EQ(bytes(0), 4096);
  EQ(hipGraphLaunch(plain, a), hipErrorInvalidValue);
  OK(hipGraphExecDestroy(plain));
  for (int flags : {2, 4, 9, 10, 16}) EQ(hipGraphInstantiateWithFlags(&second, graph, flags), hipErrorInvalidValue);
  hipGraphExec_t freeing = GET(hipGraphExec_t, hipGraphInstantiateWithFlags(&out, graph, 1));
  EQ(GET(uint64_t, LATER(hipGraphExecGetFlags, freeing, &out)), 1);
  OK(hipGraphLaunch(freeing, a));
  OK(hipGraphExecDestroy(freeing));
  OK(hipGraphDestroy(graph));
  EQ(fetch(x), 0x01010101);
  OK(hipFree(x));
  EQ(bytes(0) * 10000 + bytes(2), 4096);
  OK(LATER(hipDeviceGraphMemTrim, 0));
  EQ(bytes(2) * 10000 + bytes(3), 4096);

  OK(hipStreamBeginCapture(a, hipStreamCaptureModeGlobal));
  GET(void*, hipMallocAsync(&out, 4096, a));
  OK(hipGraphDestroy(GET(hipGraph_t, hipStreamEndCapture(a, &out))));
  EQ(GET(size_t, hipMemGetInfo(&out, nullptr)), before);
}

CASE(an_allocation_node_keeps_its_parameters) {
  struct { Location device; unsigned flags; } access = {{1, 0}, 3};
  struct Alloc { unsigned type, handles; Location device; size_t rest[9]; void* list; size_t count, size; void* ptr; };
  Alloc given = {1, 0, {1, 0}, {}, &access, 1, 64};
  hipGraph_t graph = GET(hipGraph_t, hipGraphCreate(&out, 0));
  hipGraphNode_t node = GET(hipGraphNode_t, LATER(hipGraphAddMemAllocNode, &out, graph, nullptr, size_t(0), &given));
  Alloc found = GET(Alloc, LATER(hipGraphMemAllocNodeGetParams, node, &out));
  TRUE(found.ptr && found.ptr == given.ptr && found.list == &access);
  EQ(found.count * 100 + found.size, 164);
  EQ(LATER(hipDeviceSetGraphMemAttribute, 0, 0, (void*)8), hipErrorInvalidValue);
}

CASE(external_events_become_nodes) {
  hipStream_t a = stream(hipStreamNonBlocking), b = stream(hipStreamNonBlocking);
  hipEvent_t before = GET(hipEvent_t, hipEventCreate(&out)), after = GET(hipEvent_t, hipEventCreate(&out));
  int* x = zeros(1);
  OK(hipStreamBeginCapture(a, hipStreamCaptureModeGlobal));
  OK(hipStreamWaitEvent(a, before, 1));
  scale<<<1, 1, 0, a>>>(x, 3);
  OK(LATER(hipEventRecordWithFlags, after, a, 1));
  hipGraph_t graph = GET(hipGraph_t, hipStreamEndCapture(a, &out));
  Gate gate(b);
  add<<<1, 1, 0, b>>>(x, 2);
  OK(hipEventRecord(before, b));
  OK(hipGraphLaunch(instantiate(graph), a));
  TRUE(stays_busy(a));
  gate.open();
  OK(hipEventSynchronize(after));
  EQ(fetch(x), 6);

  hipGraphNode_t nodes[3];
  size_t count = 3;
  OK(hipGraphGetNodes(graph, nodes, &count));
  LaunchAttribute cooperative = {COOPERATIVE, {2}};
  OK(LATER(hipGraphKernelNodeSetAttribute, nodes[1], COOPERATIVE, cooperative.value));
  EQ(GET(LaunchAttribute, LATER(hipGraphKernelNodeGetAttribute, nodes[1], COOPERATIVE, out.value)).value[0], 2);
  uint64_t id = GET(unsigned, LATER(hipGraphGetId, graph, &out));
  EQ(GET(uint64_t, LATER(hipGraphNodeGetToolsId, nodes[2], &out)), id << 32 | 2);
  GET(hipGraphNode_t, hipGraphAddMemcpyNode1D(&out, graph, nullptr, 0, x, pinned(1), 4, hipMemcpyDefault));
  std::string path = "graph-" + std::to_string(getpid()) + ".dot", text;
  OK(LATER(hipGraphDebugDotPrint, graph, path.c_str(), 1));
  std::getline(std::ifstream(path), text, '\0');
  unlink(path.c_str());
  for (const char* part : {"digraph", "KERNEL _Z5scalePii\\ngrid 1 x 1 x 1", "node_1 -> node_2;", "MEMCPY HtoD"}) TRUE(text.find(part) != text.npos);
  EQ(LATER(hipGraphDebugDotPrint, graph, "/nonexistent/graph.dot", 0), hipErrorOperatingSystem);
}
