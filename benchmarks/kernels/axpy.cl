__kernel void axpy(__global float *y, __global const float *x, float a)
{
    y[get_global_id(0)] += a * x[get_global_id(0)];
}
