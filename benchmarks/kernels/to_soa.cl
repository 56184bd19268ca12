// Records of a few fields to one array per field.
__kernel void to_soa(__global const float *records, __global float *fields)
{
    const size_t field = get_global_id(0), record = get_global_id(1);
    fields[field * get_global_size(1) + record] = records[record * get_global_size(0) + field];
}
