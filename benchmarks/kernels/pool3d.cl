// The largest of each 2x2x2 block.
__kernel void pool3d(__global const float *in, __global float *out)
{
    const size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    const size_t nx = get_global_size(0), ny = get_global_size(1);
    float most = 0;
    for (int i = 0; i < 8; i++)
        most = fmax(most, in[((2 * z + i / 4) * 2 * ny + 2 * y + i / 2 % 2) * 2 * nx + 2 * x + i % 2]);
    out[(z * ny + y) * nx + x] = most;
}
