// The kernels of hsa.c. A packet's hidden arguments are zeros there, so none asks for an id.
#define ITEM (__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x())

kernel void advance(global uint *data, uint addend) { data[ITEM] = data[ITEM] * 31 + addend; }

kernel void collide(global uint *data, uint addend) { data[0] = ITEM + addend; }

// `word` is the value of a signal.
kernel void raise(global atomic_uint *word, uint value) {
    atomic_store_explicit(word, value, memory_order_release, memory_scope_all_svm_devices);
}
