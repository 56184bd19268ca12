float middle(float a, float b, float c) { return fmax(fmin(a, b), fmin(fmax(a, b), c)); }

// The median of the medians of three columns, each three high and four rows apart.
__kernel void median(__global const float *in, __global float *out)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int width = get_global_size(0), height = get_global_size(1);
    const int up = max(y - 4, 0) * width, down = min(y + 4, height - 1) * width;
    float columns[3];
    for (int i = 0; i < 3; i++) {
        const int u = clamp(x + i - 1, 0, width - 1);
        columns[i] = middle(in[up + u], in[y * width + u], in[down + u]);
    }
    out[y * width + x] = middle(columns[0], columns[1], columns[2]);
}
