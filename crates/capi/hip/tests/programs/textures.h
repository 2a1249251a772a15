// Arrays, textures and surfaces.

inline hipArray_t float_array(size_t width, size_t height, size_t depth = 0, unsigned flags = 0) {
  auto desc = hipCreateChannelDesc<float>();
  return GET(hipArray_t, hipMalloc3DArray(&out, &desc, make_hipExtent(width, height, depth), flags));
}

// Element (x, y) of this array of 4 by 3 is 10 * y + x.
inline hipArray_t tens() {
  float rows[3][4] = {{0, 1, 2, 3}, {10, 11, 12, 13}, {20, 21, 22, 23}};
  hipArray_t array = float_array(4, 3);
  OK(hipMemcpy2DToArray(array, 0, 0, rows, sizeof rows[0], sizeof rows[0], 3, hipMemcpyHostToDevice));
  return array;
}

inline hipResourceDesc of_array(hipArray_t array) {
  hipResourceDesc resource = {hipResourceTypeArray};
  resource.res.array.array = array;
  return resource;
}

inline hipTextureObject_t texture_of(hipResourceDesc resource, hipTextureDesc how = {}) {
  return GET(hipTextureObject_t, hipCreateTextureObject(&out, &resource, &how, nullptr));
}

texture<float, 2> legacy;

enum Fetch { LINEAR, FLAT, LAYERED, SOLID, LEGACY };

__global__ void look(int* out, Fetch how, hipTextureObject_t texture, float x, float y, float z) {
  *out = rintf(100 * (how == LINEAR    ? tex1Dfetch<float>(texture, x)
                      : how == FLAT    ? tex2D<float>(texture, x, y)
                      : how == LAYERED ? tex2DLayered<float>(texture, x, y, z)
                      : how == SOLID   ? tex3D<float>(texture, x, y, z)
                                       : tex2D(legacy, x, y)));
}

// A hundred times what a kernel reads.
inline int seen(Fetch how, hipTextureObject_t texture, float x, float y = 0, float z = 0) {
  static int* out = zeros(1);
  look<<<1, 1>>>(out, how, texture, x, y, z);
  return fetch(out);
}

CASE(arrays_are_copied_by_rows_and_linearly) {
  hipArray_t from = tens(), to = float_array(4, 3);
  float got[12] = {}, wanted[12] = {0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 11, 12};
  OK(hipMemcpyToArray(to, 0, 0, got, sizeof got, hipMemcpyHostToDevice));
  hip_Memcpy2D copy = {};
  copy.srcMemoryType = copy.dstMemoryType = hipMemoryTypeArray;
  copy.srcArray = from, copy.srcXInBytes = 4;
  copy.dstArray = to, copy.dstXInBytes = 8, copy.dstY = 1;
  copy.WidthInBytes = 8, copy.Height = 2;
  OK(hipMemcpyParam2D(&copy));
  OK(hipMemcpy2DFromArray(got, 16, to, 0, 0, 16, 3, hipMemcpyDeviceToHost));
  EQ(memcmp(got, wanted, sizeof got), 0);
  OK(hipMemcpyFromArray(got, from, 12, 1, 8, hipMemcpyDeviceToHost));
  TRUE(got[0] == 13 && got[1] == 20);
  copy.dstY = 2;
  EQ(hipMemcpyParam2D(&copy), hipErrorInvalidValue);
  EQ(hipMemcpyAtoH(got, from, 44, 8), hipErrorInvalidValue);
}

CASE(a_freed_array_is_refused) {
  hipArray_t array = tens();
  TRUE(array->width == 4 && array->height == 3 && array->desc.x == 32);
  EQ(GET(int, hipPointerGetAttribute(&out, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE, array)), hipMemoryTypeArray);
  EQ(hipFree(array->data), hipErrorInvalidValue);
  OK(hipFreeArray(array));
  EQ(hipFreeArray(array), hipErrorContextIsDestroyed);
  auto three = hipCreateChannelDesc(8, 8, 8, 0, hipChannelFormatKindSigned);
  EQ(hipMallocArray(&array, &three, 4, 4), hipErrorInvalidValue);
  array = tens();
  OK(hipDeviceReset());
  EQ(hipGetChannelDesc(&three, array), hipErrorContextIsDestroyed);
}

CASE(a_graph_copies_a_box_of_an_array) {
  float cube[2][2][4] = {{{1, 2, 3, 4}, {5, 6, 7, 8}}, {{9, 10, 11, 12}, {13, 14, 15, 16}}};
  hipMemcpy3DParms copy = {};
  copy.srcPtr = make_hipPitchedPtr(cube, 16, 4, 2), copy.srcPos = make_hipPos(4, 0, 0);
  copy.dstArray = float_array(5, 2, 2), copy.dstPos = make_hipPos(2, 0, 0);
  copy.extent = make_hipExtent(3, 2, 2), copy.kind = hipMemcpyHostToDevice;
  hipGraph_t graph = GET(hipGraph_t, hipGraphCreate(&out, 0));
  auto node = GET(hipGraphNode_t, hipGraphAddMemcpyNode(&out, graph, nullptr, 0, &copy));
  auto kept = GET(hipMemcpy3DParms, hipGraphMemcpyNodeGetParams(node, &out));
  TRUE(kept.dstArray == copy.dstArray && !kept.dstPtr.ptr && kept.dstPos.x == 2 && kept.extent.width == 3);
  OK(hipGraphLaunch(GET(hipGraphExec_t, hipGraphInstantiate(&out, graph, nullptr, nullptr, 0)), 0));
  EQ(seen(SOLID, texture_of(of_array(copy.dstArray)), 3, 1, 1), 1500);
}

CASE(each_axis_of_a_texture_has_its_own_mode) {
  hipTextureDesc how = {{hipAddressModeWrap, hipAddressModeBorder}};
  how.normalizedCoords = 1;
  hipTextureObject_t wrapped = texture_of(of_array(tens()), how);
  EQ(seen(FLAT, wrapped, 1.3f, 0.5f), 1100);
  EQ(seen(FLAT, wrapped, 0.3f, 1.1f), 0);
  EQ(GET(hipTextureDesc, hipGetTextureObjectTextureDesc(&out, wrapped)).addressMode[1], hipAddressModeBorder);
  EQ(GET(HIP_TEXTURE_DESC, hipTexObjectGetTextureDesc(&out, wrapped)).flags, 3);
  // Coordinates that count elements do not wrap.
  how.normalizedCoords = 0, how.filterMode = hipFilterModeLinear;
  hipTextureObject_t blended = texture_of(of_array(tens()), how);
  EQ(seen(FLAT, blended, 1.75f, 1), 625);
  EQ(seen(FLAT, blended, 9, 2.5f), 2300);
  OK(hipDestroyTextureObject(blended));
  EQ(hipDestroyTextureObject(blended), hipErrorInvalidValue);
}

CASE(textures_read_linear_pitched_and_layered_memory) {
  unsigned char bytes[512] = {0, 51, 102};
  bytes[257] = 255;
  hipResourceDesc resource = {hipResourceTypeLinear};
  resource.res.linear = {GET(void*, hipMalloc(&out, 512)), hipCreateChannelDesc<unsigned char>(), 257};
  OK(hipMemcpy(resource.res.linear.devPtr, bytes, 512, hipMemcpyHostToDevice));
  hipTextureDesc how = {};
  how.readMode = hipReadModeNormalizedFloat;
  EQ(seen(LINEAR, texture_of(resource, how), 2), 40);
  EQ(seen(LINEAR, texture_of(resource, how), 257), 0);
  HIP_RESOURCE_DESC rows = {HIP_RESOURCE_TYPE_PITCH2D};
  rows.res.pitch2D = {resource.res.linear.devPtr, HIP_AD_FORMAT_UNSIGNED_INT8, 1, 3, 2, 256};
  HIP_TEXTURE_DESC plain = {};
  auto pitched = GET(hipTextureObject_t, hipTexObjectCreate(&out, &rows, &plain, nullptr));
  EQ(seen(FLAT, pitched, 1, 1), 100);
  EQ(GET(hipResourceDesc, hipGetTextureObjectResourceDesc(&out, pitched)).res.pitch2D.pitchInBytes, 256);
  rows.res.pitch2D.height = 3;
  EQ(hipTexObjectCreate(&pitched, &rows, &plain, nullptr), hipErrorInvalidValue);

  float layers[] = {1, 2, 3, 4, 5, 6};
  hipArray_t array = float_array(2, 1, 3, hipArrayLayered);
  OK(hipMemcpyHtoA(array, 0, layers, sizeof layers));
  EQ(seen(LAYERED, texture_of(of_array(array)), 1, 0, 2), 600);
}

CASE(a_texture_reference_is_bound_again) {
  OK(hipBindTextureToArray(legacy, tens()));
  EQ(seen(LEGACY, nullptr, 2, 1), 1200);
  legacy.filterMode = hipFilterModeLinear;
  OK(hipBindTextureToArray(legacy, tens()));
  EQ(seen(LEGACY, nullptr, 2, 1), 650);
  OK(hipUnbindTexture(legacy));
  TRUE(!legacy.textureObject);
}

__global__ void negate(hipSurfaceObject_t surface) {
  float value;
  surf2Dread(&value, surface, 4 * threadIdx.x, threadIdx.y);
  surf2Dwrite(-value, surface, 4 * threadIdx.x, threadIdx.y);
}

CASE(a_surface_is_read_and_written) {
  hipResourceDesc resource = of_array(tens());
  auto surface = GET(hipSurfaceObject_t, hipCreateSurfaceObject(&out, &resource));
  // The threads outside the array do nothing.
  negate<<<1, dim3(6, 2)>>>(surface);
  OK(hipDestroySurfaceObject(surface));
  EQ(seen(FLAT, texture_of(resource), 3, 1), -1300);
  EQ(seen(FLAT, texture_of(resource), 1, 2), 2100);
}

// stderr: made an invalid memory access
CASE(a_texture_of_a_freed_array_faults) {
  hipArray_t array = tens();
  hipTextureObject_t texture = texture_of(of_array(array));
  OK(hipFreeArray(array));
  look<<<1, 1>>>(zeros(1), FLAT, texture, 0, 0, 0);
  EQ(hipDeviceSynchronize(), hipErrorIllegalAddress);
}
