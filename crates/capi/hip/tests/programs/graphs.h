// Graphs and stream capture.

static hipGraphExec_t instantiate(hipGraph_t graph) {
  return GET(hipGraphExec_t, hipGraphInstantiate(&out, graph, nullptr, nullptr, 0));
}

CASE(a_graph_built_by_hand) {
  hipGraph_t graph = GET(hipGraph_t, hipGraphCreate(&out, 0));
  int *x = zeros(1), amount = 5, result = 0;
  void* args[] = {&x, &amount};
  hipMemsetParams fill = {x, 4, 1, 0, 100, 1};
  hipKernelNodeParams launch = {1, nullptr, (void*)add, 1, args, 0};
  hipHostNodeParams call = {[](void* result) { *(int*)result *= 2; }, &result};
  hipGraphNode_t first, second, third, fourth;
  OK(hipGraphAddHostNode(&fourth, graph, nullptr, 0, &call));
  OK(hipGraphAddMemsetNode(&first, graph, nullptr, 0, &fill));
  OK(hipGraphAddKernelNode(&second, graph, &first, 1, &launch));
  OK(hipGraphAddMemcpyNode1D(&third, graph, &second, 1, &result, x, 4, hipMemcpyDeviceToHost));
  OK(hipGraphAddDependencies(graph, &third, &fourth, 1));
  hipGraphNode_t refused;
  EQ(hipGraphAddMemcpyNode1D(&refused, graph, nullptr, 0, &result, x, 4, hipMemcpyHostToDevice), hipErrorInvalidValue);
  EQ(hipGraphAddMemcpyNode1D(&refused, graph, nullptr, 0, x, x, 4, hipMemcpyDefault), hipErrorInvalidValue);
  amount = 6;
  EQ(GET(hipGraphNodeType, hipGraphNodeGetType(second, &out)), hipGraphNodeTypeKernel);
  hipKernelNodeParams kept = GET(hipKernelNodeParams, hipGraphKernelNodeGetParams(second, &out));
  EQ(kept.func, (void*)add);
  EQ(*(int*)kept.kernelParams[1], 5);
  EQ(GET(size_t, hipGraphGetEdges(graph, nullptr, nullptr, &out)), 3);

  hipGraphExec_t exec = instantiate(graph);
  auto run = [&](hipGraphExec_t exec) {
    OK(hipGraphLaunch(exec, nullptr));
    OK(hipStreamSynchronize(nullptr));
    return result;
  };
  EQ(run(exec), 210);
  OK(hipGraphExecKernelNodeSetParams(exec, second, &launch));
  EQ(run(exec), 212);

  hipGraph_t clone = GET(hipGraph_t, hipGraphClone(&out, graph)), outer = GET(hipGraph_t, hipGraphCreate(&out, 0));
  fill.value = 1000;
  OK(hipGraphMemsetNodeSetParams(GET(hipGraphNode_t, hipGraphNodeFindInClone(&out, first, clone)), &fill));
  hipGraphNode_t node;
  hipGraphExecUpdateResult why;
  OK(hipGraphExecUpdate(exec, clone, &node, &why));
  EQ(run(exec), 2010);
  OK(hipGraphAddChildGraphNode(&node, outer, nullptr, 0, graph));
  OK(hipGraphDestroy(graph));
  EQ(run(instantiate(outer)), 210);
  EQ(hipGraphExecUpdate(exec, outer, &node, &why), hipErrorGraphExecUpdateFailure);
  EQ(why, hipGraphExecUpdateErrorTopologyChanged);
}

CASE(capture_follows_forks_and_joins) {
  hipStream_t a = stream(), b = stream();
  hipEvent_t event = GET(hipEvent_t, hipEventCreate(&out));
  int *x = zeros(2), host[2] = {};
  OK(hipStreamBeginCapture(a, hipStreamCaptureModeGlobal));
  int* spare = GET(int*, hipMallocAsync((void**)&out, 8, a));
  add<<<1, 2, 0, a>>>(x, 1);
  OK(hipEventRecord(event, a));
  OK(hipStreamWaitEvent(b, event, 0));
  EQ(GET(hipStreamCaptureStatus, hipStreamIsCapturing(b, &out)), hipStreamCaptureStatusActive);
  scale<<<1, 1, 0, a>>>(x, 2);
  scale<<<1, 1, 0, b>>>(x + 1, 3);
  OK(hipEventRecord(event, b));
  OK(hipStreamWaitEvent(a, event, 0));
  OK(hipMemcpyAsync(spare, x, 8, hipMemcpyDefault, a));
  OK(hipMemcpyWithStream(host, spare, 8, hipMemcpyDefault, a));
  OK(hipFreeAsync(spare, a));
  hipGraphExec_t exec = instantiate(GET(hipGraph_t, hipStreamEndCapture(a, &out)));
  EQ(fetch(x), 0);
  OK(hipGraphLaunch(exec, b));
  OK(hipGraphLaunch(exec, a));
  OK(hipStreamSynchronize(a));
  EQ(host[0] * 100 + host[1], 612);
}

CASE(what_spoils_a_capture) {
  hipStream_t a = stream(), b = stream();
  hipEvent_t event = GET(hipEvent_t, hipEventCreate(&out));
  int* x = zeros(1);
  hipGraph_t graph;
  EQ(hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal), hipErrorStreamCaptureUnsupported);
  auto spoils = [&](auto call, hipError_t error, hipError_t at_end = hipErrorStreamCaptureInvalidated) {
    OK(hipStreamBeginCapture(a, hipStreamCaptureModeGlobal));
    OK(hipEventRecord(event, a));
    EQ(call(), error);
    EQ(hipStreamEndCapture(a, &graph), at_end);
    EQ(graph, nullptr);
  };
  spoils([&] { return hipStreamSynchronize(a); }, hipErrorStreamCaptureUnsupported);
  spoils([&] { return hipFree(x); }, hipErrorStreamCaptureUnsupported);
  spoils([&] { return hipMemset(x, 0, 4); }, hipErrorStreamCaptureImplicit);
  spoils([&] { return hipEventQuery(event); }, hipErrorCapturedEvent);
  spoils([&] { OK(hipStreamWaitEvent(b, event, 0)); return hipMemsetAsync(x, 0, 4, b); },
         hipSuccess, hipErrorStreamCaptureUnjoined);
  OK(hipStreamSynchronize(b));
}
