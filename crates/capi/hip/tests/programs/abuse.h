// Calls with one argument wrong at a time. Each must fail, and the call as it is written must not.

typedef uintptr_t Word;

// A letter for each parameter says what is wrong for it: h a handle, p a pointer, z a size, an
// offset or a count, e flags or a name, d a device, and - nothing.
static void sweep(int line, void* function, std::string kinds, std::vector<Word> a) {
  static const std::map<char, std::vector<Word>> wrong = {
      {'-', {}}, {'p', {0}}, {'h', {3, 0xdead0}}, {'e', {0x7ead0000, ~Word(1)}}, {'d', {99, ~Word(2)}},
      {'z', {~Word(0), ~Word(3), Word(1) << 63, ~Word(0) / 2, Word(1) << 62, Word(1) << 48}}};
  a.resize(10);
  auto call = [&] {
    typedef int (*Any)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);
    return Any(function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9]);
  };
  for (size_t at = 0; at < kinds.size(); at++) {
    Word right = a[at];
    for (Word value : wrong.at(kinds[at])) {
      a[at] = value;
      int status = call();
      if (status == hipSuccess || status == hipErrorUnknown) {
        fprintf(stderr, "line %d: %lx as parameter %zu gives %d\n", line, value, at, status);
      }
    }
    a[at] = right;
  }
  same(call(), hipSuccess, "the call as it is written", __FILE__, line);
  OK(hipDeviceSynchronize());
}

template <class... Args>
static void sweep_of(int line, const char* name, const char* kinds, Args... args) {
  sweep(line, dlsym(RTLD_DEFAULT, name), kinds, {(Word)args...});
}

#define SWEEP(function, ...) sweep_of(__LINE__, #function, __VA_ARGS__)

CASE(wrong_arguments_about_memory_are_refused) {
  static char host[4096];
  int *x = zeros(256), *y = zeros(256), *managed = GET(int*, hipMallocManaged(&out, 64));
  Word out[32], attribute = hipMemRangeAttributeAccessedBy;
  hipStream_t on = stream();
  hipMemPool_t pool = GET(hipMemPool_t, hipDeviceGetDefaultMemPool(&out, 0));
  hipMemAccessDesc access = {{hipMemLocationTypeDevice, 1}, hipMemAccessFlagsProtReadWrite};
  hipChannelFormatDesc bytes = hipCreateChannelDesc(8, 0, 0, 0, hipChannelFormatKindUnsigned);
  hipArray_t array = GET(hipArray_t, hipMallocArray(&out, &bytes, 8, 8));
  SWEEP(hipMalloc, "pz", out, 4);
  SWEEP(hipHostMalloc, "pze", out, 4, 0);
  SWEEP(hipMallocManaged, "pze", out, 4, 1);
  SWEEP(hipMallocPitch, "ppzz", out, out + 1, 4, 4);
  SWEEP(hipMallocAsync, "pzh", out, 4, on);
  SWEEP(hipMallocFromPoolAsync, "pzhh", out, 4, pool, on);
  SWEEP(hipMallocArray, "ppzze", out, &bytes, 4, 4, 0);
  SWEEP(hipMemPoolSetAccess, "hpz", pool, &access, 1);
  SWEEP(hipMemcpy, "ppze", x, host, 4, hipMemcpyDefault);
  SWEEP(hipMemcpy, "ppze", host + 8, host, 4, hipMemcpyDefault);
  SWEEP(hipMemcpyAsync, "ppzeh", host, x, 4, hipMemcpyDefault, on);
  SWEEP(hipMemcpyPeer, "pdpdz", x, 0, y, 0, 4);
  SWEEP(hipMemcpy2D, "pzpzzze", x, 8, host, 8, 4, 2, hipMemcpyDefault);
  SWEEP(hipMemcpy2DAsync, "pzpzzzeh", host, 8, x, 8, 4, 2, hipMemcpyDefault, on);
  SWEEP(hipMemcpy2DToArray, "hzzpzzze", array, 0, 0, host, 8, 4, 2, hipMemcpyDefault);
  SWEEP(hipMemcpyFromArray, "phzzze", host, array, 0, 0, 4, hipMemcpyDefault);
  SWEEP(hipMemset, "p-z", x, 0, 4);
  SWEEP(hipMemsetD32Async, "p-zh", x, 0, 4, on);
  SWEEP(hipMemset2D, "pz-zz", x, 8, 0, 4, 2);
  SWEEP(hipMemAdvise, "pzed", managed, 4, hipMemAdviseSetAccessedBy, 0);
  SWEEP(hipMemPrefetchAsync, "pzdh", managed, 4, 0, on);
  SWEEP(hipMemRangeGetAttribute, "pzepz", out, 8, attribute, managed, 4);
  SWEEP(hipHostRegister, "pze", host, 64, 0);
}

CASE(wrong_arguments_about_streams_and_graphs_are_refused) {
  Word out[8];
  hipStream_t on = stream();
  hipEvent_t event = GET(hipEvent_t, hipEventCreate(&out));
  hipGraph_t graph = GET(hipGraph_t, hipGraphCreate(&out, 0));
  hipGraphNode_t a = GET(hipGraphNode_t, hipGraphAddEmptyNode(&out, graph, nullptr, 0));
  hipGraphNode_t b = GET(hipGraphNode_t, hipGraphAddEmptyNode(&out, graph, nullptr, 0));
  SWEEP(hipDeviceGetAttribute, "ped", out, hipDeviceAttributeWarpSize, 0);
  SWEEP(hipDeviceSetLimit, "ez", 0, 1024);
  SWEEP(hipStreamCreateWithFlags, "pe", out, 0);
  SWEEP(hipExtStreamCreateWithCUMask, "pep", out, 1, out + 1);
  SWEEP(hipEventCreateWithFlags, "pe", out, 0);
  SWEEP(hipEventRecord, "hh", event, on);
  SWEEP(hipStreamWaitEvent, "hhe", on, event, 0);
  SWEEP(hipStreamWaitValue32, "hp-e", on, pinned(1), 0, hipStreamWaitValueEq, ~0u);
  SWEEP(hipGraphAddEmptyNode, "phpz", out, graph, &a, 1);
  SWEEP(hipGraphAddDependencies, "hppz", graph, &a, &b, 1);
  SWEEP(hipGraphInstantiateWithFlags, "phe", out, graph, 0);
  size_t room = ~size_t(0);
  EQ(hipGraphGetNodes(graph, &a, &room), hipErrorInvalidValue);
}

CASE(freed_host_memory_is_not_taken_for_pageable) {
  // A thread that starts must not take the freed addresses for an arena. Its stack takes only their end.
  EQ(mallopt(M_ARENA_MAX, 1), 1);
  const size_t size = 64 << 20;
  int* x = zeros(1);
  for (bool is_managed : {false, true}) {
    void* gone = GET(void*, is_managed ? hipMallocManaged(&out, size) : hipHostMalloc(&out, size));
    OK(hipFree(gone));
    EQ(hipMemcpy(x, (char*)gone + size / 2, 4, hipMemcpyDefault), hipErrorInvalidValue);
  }
}

// stderr: the image's header is corrupt
CASE(an_image_does_not_lead_out_of_the_process) {
  static Word elf[8] = {0x010102464c457f, 0, 224 << 16, 0, 0, Word(1) << 33, 0, Word(1) << 32};
  hipModule_t module;
  EQ(hipModuleLoadData(&module, elf), hipErrorInvalidImage);
  EQ(hipModuleLoad(&module, "/dev/zero"), hipErrorFileNotFound);
}

CASE(graphs_nest_to_a_limit) {
  int *x = zeros(1), depth = 0;
  hipMemsetParams fill = {x, 4, 1, 0, 7, 1};
  hipGraph_t whole = GET(hipGraph_t, hipGraphCreate(&out, 0)), empty = GET(hipGraph_t, hipGraphCreate(&out, 0));
  hipGraph_t inner = whole;
  hipGraphNode_t node;
  while (depth < 1000 && hipGraphAddChildGraphNode(&node, inner, nullptr, 0, empty) == hipSuccess) {
    OK(hipGraphChildGraphNodeGetGraph(node, &inner));
    depth++;
  }
  EQ(depth, 128);
  EQ(hipGraphAddChildGraphNode(&node, empty, nullptr, 0, whole), hipErrorInvalidValue);
  OK(hipGraphAddMemsetNode(&node, inner, nullptr, 0, &fill));
  OK(hipGraphLaunch(instantiate(GET(hipGraph_t, hipGraphClone(&out, whole))), nullptr));
  EQ(fetch(x), 7);
}

CASE(a_host_node_may_ask_about_its_own_executable) {
  static hipGraphExec_t exec;
  static hipGraphNode_t node;
  static std::atomic<int> calls;
  static hipHostNodeParams call = {[](void*) { OK(hipGraphExecHostNodeSetParams(exec, node, &call)), calls++; }};
  hipGraph_t graph = GET(hipGraph_t, hipGraphCreate(&out, 0));
  OK(hipGraphAddHostNode(&node, graph, nullptr, 0, &call));
  GET(hipGraphNode_t, hipGraphAddEmptyNode(&out, graph, &node, 1));
  exec = instantiate(graph);
  for (int i = 0; i < 20; i++) OK(hipGraphLaunch(exec, nullptr));
  OK(hipDeviceSynchronize());
  EQ(calls, 20);
}

CASE(a_fork_takes_no_lock_from_a_thread_that_launches) {
  std::atomic<bool> is_over{false};
  OK(hipInit(0));
  std::thread other([&] {
    dim3 grid, block;
    size_t shared;
    hipStream_t on;
    while (!is_over) __hipPushCallConfiguration(1, 1), __hipPopCallConfiguration(&grid, &block, &shared, &on);
  });
  for (int i = 0; i < 8; i++) {
    int status = -1;
    if (!fork()) {
      alarm(30);
      int* x = zeros(1);
      add<<<1, 1>>>(x, 1);
      _exit(fetch(x) - 1);
    }
    wait(&status);
    EQ(status, 0);
  }
  is_over = true;
  other.join();
}
