__kernel void rotate_image(__global const float *in, __global float *out)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int width = get_global_size(0), height = get_global_size(1);
    const int dx = x - width / 2, dy = y - height / 2;
    const int u = clamp((3 * dx - 4 * dy) / 5 + width / 2, 0, width - 1);
    const int v = clamp((4 * dx + 3 * dy) / 5 + height / 2, 0, height - 1);
    out[y * width + x] = in[v * width + u];
}
