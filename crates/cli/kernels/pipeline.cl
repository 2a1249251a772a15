// The two stages of an edge detector for grey frames. The grid has the frame's size.

// The pixel at an offset from this work-item's, with the border repeated.
static int near(global const uchar *frame, int dx, int dy) {
    int width = get_global_size(0), height = get_global_size(1);
    int x = clamp((int)get_global_id(0) + dx, 0, width - 1);
    int y = clamp((int)get_global_id(1) + dy, 0, height - 1);
    return frame[y * width + x];
}

static size_t here(void) {
    return get_global_id(1) * get_global_size(0) + get_global_id(0);
}

kernel void blur(global const uchar *frame, global uchar *blurred) {
    int sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += near(frame, dx, dy);
    blurred[here()] = sum / 9;
}

kernel void edges(global const uchar *frame, global uchar *strength) {
    uint across = abs(near(frame, 1, 0) - near(frame, -1, 0));
    uint down = abs(near(frame, 0, 1) - near(frame, 0, -1));
    strength[here()] = min(across + down, 255u);
}
