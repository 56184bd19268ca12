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
