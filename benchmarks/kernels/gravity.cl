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
