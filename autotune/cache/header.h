/* Tuned OpenCL local sizes, written by `autotune cache header`. C99; needs only the C library.
 * It holds for the kernel sources and options that were tuned: write it again when they change. */
#ifndef AUTOTUNE_SIZES_H
#define AUTOTUNE_SIZES_H

#include <stddef.h>
#include <string.h>

typedef struct {
    const char *device, *kernel;
    unsigned work_dim;
    unsigned long long global_size[3];
    size_t local_size[3];
} autotune_entry;

/* Sorted. The last row only keeps the table from being empty. */
static const autotune_entry autotune_entries[] = {
${rows}    {"", "", 0, {0, 0, 0}, {0, 0, 0}}
};

/* Drivers pad some names with spaces, which the table leaves out. */
static inline int autotune_compare_name(const char *name, const char *stored)
{
    size_t length;
    int order;
    while (*name == ' ') name++;
    length = strlen(name);
    while (length > 0 && name[length - 1] == ' ') length--;
    order = strncmp(name, stored, length);
    return order != 0 ? order : -(stored[length] != '\0');
}

/* Returns 1 and fills local_size[0 .. work_dim - 1] with a size that was checked for exactly this
 * device (CL_DEVICE_NAME), kernel and global size. Otherwise returns 0 and leaves it alone. */
static inline int autotune_local_size(const char *device, const char *kernel, unsigned work_dim,
                                      const size_t *global_size, size_t *local_size)
{
    size_t low = 0, high = sizeof autotune_entries / sizeof autotune_entries[0] - 1;
    unsigned axis;
    if (!device || !kernel || !global_size || !local_size) return 0;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const autotune_entry *entry = &autotune_entries[middle];
        int order = autotune_compare_name(device, entry->device);
        if (order == 0) order = strcmp(kernel, entry->kernel);
        if (order == 0) order = (work_dim > entry->work_dim) - (work_dim < entry->work_dim);
        for (axis = 0; order == 0 && axis < work_dim; axis++)
            order = (global_size[axis] > entry->global_size[axis])
                  - (global_size[axis] < entry->global_size[axis]);
        if (order == 0) {
            for (axis = 0; axis < work_dim; axis++) local_size[axis] = entry->local_size[axis];
            return 1;
        }
        if (order < 0) high = middle;
        else low = middle + 1;
    }
    return 0;
}

#endif
