// The kernel of ../doubles.cl, in HIP.

__global__ void rounded(const double *x, double y, double *out) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    out[4 * i] = x[i] + y;
    out[4 * i + 1] = x[i] / y;
    out[4 * i + 2] = sqrt(x[i]);
    out[4 * i + 3] = fma(x[i], y, -1.0);
}
