// Kernels that print.

kernel void greet(float x) {
    printf("item %d of %s: %.2f %v2d\n", (int)get_global_id(0), "three", x, (int2)(4, 5));
}

kernel void last_words(global uint *out) {
    printf("about to fail\n");
    out[1] = 1;
}
