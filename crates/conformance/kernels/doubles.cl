// Operations on doubles that OpenCL requires to be correctly rounded.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void rounded(global const double *x, double y, global double *out) {
    size_t i = get_global_id(0);
    out[4 * i] = x[i] + y;
    out[4 * i + 1] = x[i] / y;
    out[4 * i + 2] = sqrt(x[i]);
    out[4 * i + 3] = fma(x[i], y, -1.0);
}
