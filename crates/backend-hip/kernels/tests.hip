// The kernels of this backend's own tests.

extern "C" __global__ void add(unsigned *data, unsigned addend) {
    data[threadIdx.x] += addend;
}

extern "C" __global__ void store(unsigned long address) {
    *(volatile unsigned *)address = 1;
}
