// Sharpens an image, read through a sampler. Global size: (width, height).
__kernel void sharpen(read_only image2d_t in, write_only image2d_t out, sampler_t sampler, float amount)
{
    const int2 at = (int2)(get_global_id(0), get_global_id(1)), right = (int2)(1, 0), down = right.yx;
    const float4 centre = read_imagef(in, sampler, at);
    const float4 around = read_imagef(in, sampler, at - right) + read_imagef(in, sampler, at + right)
                        + read_imagef(in, sampler, at - down) + read_imagef(in, sampler, at + down);
    write_imagef(out, at, centre + amount * (centre - around / 4));
}
