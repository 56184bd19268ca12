// The mean of a 5x5 window, with the edge repeated. Global size: at least (width, height).
__kernel void blur(__global const float *in, __global float *out, int width, int height)
{
    const int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    float sum = 0;
    for (int dy = -2; dy <= 2; dy++) {
        __global const float *row = in + (size_t)clamp(y + dy, 0, height - 1) * width;
        for (int dx = -2; dx <= 2; dx++) sum += row[clamp(x + dx, 0, width - 1)];
    }
    out[(size_t)y * width + x] = sum / 25;
}
