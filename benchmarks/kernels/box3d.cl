__kernel void box3d(__global const float *in, __global float *out)
{
    const int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    const int nx = get_global_size(0), ny = get_global_size(1), nz = get_global_size(2);
    float sum = 0;
    for (int k = -1; k <= 1; k++)
        for (int j = -1; j <= 1; j++)
            for (int i = -1; i <= 1; i++)
                sum += in[(clamp(z + k, 0, nz - 1) * ny + clamp(y + j, 0, ny - 1)) * nx + clamp(x + i, 0, nx - 1)];
    out[(z * ny + y) * nx + x] = sum;
}
