// Kernels that the sampler was not tuned on.

__kernel void axpy(__global float *y, __global const float *x, float a)
{
    y[get_global_id(0)] += a * x[get_global_id(0)];
}

__kernel void sobel(__global const uchar *in, __global uchar *out)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int width = get_global_size(0), height = get_global_size(1);
    const int left = max(x - 1, 0), right = min(x + 1, width - 1);
    __global const uchar *up = in + max(y - 1, 0) * width, *row = in + y * width;
    __global const uchar *down = in + min(y + 1, height - 1) * width;
    const int across = up[right] + 2 * row[right] + down[right] - up[left] - 2 * row[left] - down[left];
    const int along = down[left] + 2 * down[x] + down[right] - up[left] - 2 * up[x] - up[right];
    out[y * width + x] = min(255u, abs(across) + abs(along));
}

__kernel void rotate_image(__global const float *in, __global float *out)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int width = get_global_size(0), height = get_global_size(1);
    const int dx = x - width / 2, dy = y - height / 2;
    const int u = clamp((3 * dx - 4 * dy) / 5 + width / 2, 0, width - 1);
    const int v = clamp((4 * dx + 3 * dy) / 5 + height / 2, 0, height - 1);
    out[y * width + x] = in[v * width + u];
}

__kernel void swap_axes(__global const float *in, __global float *out)
{
    const size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    const size_t nx = get_global_size(0), ny = get_global_size(1), nz = get_global_size(2);
    out[(x * ny + y) * nz + z] = in[(z * ny + y) * nx + x];
}

__kernel void sparse_product(__global const int *starts, __global const int *columns,
                             __global const float *values, __global const float *x, __global float *y)
{
    const int row = get_global_id(0);
    float sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * x[columns[i]];
    y[row] = sum;
}

__kernel void distances(__global const float4 *a, __global const float4 *b, __global float *out)
{
    const int x = get_global_id(0), y = get_global_id(1);
    float4 sum = 0;
    for (int i = 0; i < 8; i++) {
        const float4 step = a[8 * x + i] - b[8 * y + i];
        sum += step * step;
    }
    out[y * get_global_size(0) + x] = sum.x + sum.y + sum.z + sum.w;
}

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

__kernel void gravity(__global const float4 *bodies, __global float *potential, int count)
{
    const float4 own = bodies[get_global_id(0)];
    float sum = 0;
    for (int i = 0; i < count; i++) {
        const float3 step = bodies[i].xyz - own.xyz;
        sum += bodies[i].w * rsqrt(step.x * step.x + step.y * step.y + step.z * step.z + 0.01f);
    }
    potential[get_global_id(0)] = sum;
}

// Work that varies smoothly over the plane, in integers so that every size agrees exactly.
__kernel void ripples(__global uint *out, int depth)
{
    const uint x = get_global_id(0), y = get_global_id(1);
    uint value = x * 31 + y;
    for (uint step = depth * (1 + (x * x + y * y) / 40000 % 4); step; step--)
        value = (value ^ (value >> 13)) * 0x5BD1E995u + step;
    out[y * get_global_size(0) + x] = value;
}
