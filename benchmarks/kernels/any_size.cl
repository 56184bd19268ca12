// None of these checks its bounds, so none may be padded.

kernel void scale(global const float *in, global float *out, int width, int height)
{
    const int at = get_global_id(1) * width + get_global_id(0);
    out[at] = 2 * in[at];
}

kernel void blur(global const float *in, global float *out, int width, int height)
{
    const int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int down = -2; down <= 2; down++)
        for (int across = -2; across <= 2; across++)
            sum += in[clamp(y + down, 0, height - 1) * width + clamp(x + across, 0, width - 1)];
    out[y * width + x] = sum / 25;
}

kernel void transpose(global const float *in, global float *out, int width, int height)
{
    const int x = get_global_id(0), y = get_global_id(1);
    out[x * height + y] = in[y * width + x];
}
