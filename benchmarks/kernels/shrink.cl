// A third of the size, mirrored top to bottom.
__kernel void shrink(__global const float *in, __global float *out)
{
    const int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    float sum = 0;
    for (int i = 0; i < 9; i++) sum += in[(3 * y + i / 3) * 3 * width + 3 * x + i % 3];
    out[(get_global_size(1) - 1 - y) * width + x] = sum / 9;
}
