/* Tuned OpenCL local sizes, written by `autotune cache header`. C99; needs only the C library.
 * It holds for the kernel sources and options that were tuned: write it again when they change. */
#ifndef AUTOTUNE_SIZES_H
#define AUTOTUNE_SIZES_H

#include <stddef.h>
#include <string.h>

enum { AUTOTUNE_NO_SAFE_SIZE = -1, AUTOTUNE_DRIVER_CHOICE = 0, AUTOTUNE_FOUND = 1 };

typedef struct {
    const char *device, *kernel;
    unsigned work_dim;
    unsigned long long global_size[3];
    size_t local_size[3];
    int result;
    unsigned long long launch_size[3]; /* 0 for the global size itself */
    const char *options;               /* NULL, unless the row is only for autotune_best_launch */
} autotune_entry;

typedef struct {
    size_t global_size[3], local_size[3];
    const char *options;
} autotune_launch;

/* The tuned global sizes, sorted. The last row only keeps the table from being empty. */
static const autotune_entry autotune_entries[] = {
${entries}    {"", "", 0, {0, 0, 0}, {0, 0, 0}, 0, {0, 0, 0}, NULL}
};

/* For other global sizes, the first row that fits. NULL stands for any device, and 0 for any
 * work_dim or any multiple of the local size. The last row ends the table. */
static const autotune_entry autotune_rules[] = {
${rules}    {NULL, NULL, 0, {0, 0, 0}, {0, 0, 0}, AUTOTUNE_DRIVER_CHOICE, {0, 0, 0}, NULL}
};

/* Drivers pad some names with spaces, which the tables leave out. */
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

static inline const autotune_entry *autotune_find_entry(const char *device, const char *kernel,
                                                        unsigned work_dim, const size_t *global,
                                                        int is_launch)
{
    size_t low = 0, high = sizeof autotune_entries / sizeof autotune_entries[0] - 1;
    unsigned axis;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const autotune_entry *entry = &autotune_entries[middle];
        int order = autotune_compare_name(device, entry->device);
        if (order == 0) order = strcmp(kernel, entry->kernel);
        if (order == 0) order = is_launch - (entry->options != NULL);
        if (order == 0) order = (work_dim > entry->work_dim) - (work_dim < entry->work_dim);
        for (axis = 0; order == 0 && axis < work_dim; axis++)
            order = (global[axis] > entry->global_size[axis])
                  - (global[axis] < entry->global_size[axis]);
        if (order == 0) return entry;
        if (order < 0) high = middle;
        else low = middle + 1;
    }
    return NULL;
}

static inline const autotune_entry *autotune_find_rule(const char *device, const char *kernel,
                                                       unsigned work_dim, const size_t *global,
                                                       int is_launch)
{
    const autotune_entry *rule;
    unsigned axis;
    for (rule = autotune_rules; rule->kernel; rule++) {
        int fits = strcmp(kernel, rule->kernel) == 0 && (is_launch || !rule->options)
                && (!rule->device || autotune_compare_name(device, rule->device) == 0)
                && (!rule->work_dim || rule->work_dim == work_dim);
        for (axis = 0; fits && axis < rule->work_dim; axis++)
            fits = rule->global_size[axis] ? global[axis] == rule->global_size[axis]
                                           : global[axis] % rule->local_size[axis] == 0;
        if (fits) break;
    }
    return rule;
}

static inline const autotune_entry *autotune_answer(const char *device, const char *kernel,
                                                    unsigned work_dim, const size_t *global,
                                                    size_t *local, int is_launch)
{
    const autotune_entry *row = NULL;
    unsigned axis;
    if (!device) device = "";
    if (is_launch) row = autotune_find_entry(device, kernel, work_dim, global, 1);
    if (!row) row = autotune_find_entry(device, kernel, work_dim, global, 0);
    if (!row) row = autotune_find_rule(device, kernel, work_dim, global, is_launch);
    for (axis = 0; row->result != AUTOTUNE_DRIVER_CHOICE && axis < work_dim; axis++)
        local[axis] = row->result == AUTOTUNE_FOUND ? row->local_size[axis] : 1048573;
    return row;
}

/* `device` is CL_DEVICE_NAME. The result is one of:
 *   AUTOTUNE_FOUND          local_size[0 .. work_dim - 1] holds a size that was checked.
 *   AUTOTUNE_DRIVER_CHOICE  Pass NULL. local_size is left alone.
 *   AUTOTUNE_NO_SAFE_SIZE   NULL may give wrong output too. local_size holds a size that every
 *                           driver refuses, so that a launch with it fails. */
static inline int autotune_local_size(const char *device, const char *kernel, unsigned work_dim,
                                      const size_t *global_size, size_t *local_size)
{
    if (!kernel || !global_size || !local_size) return AUTOTUNE_DRIVER_CHOICE;
    return autotune_answer(device, kernel, work_dim, global_size, local_size, 0)->result;
}

/* The same for a kernel that was tuned with macros, a grid or padding, and for any other too.
 * `global_size` is the one that tuning was told. Build with launch->options besides your own, and
 * launch with launch->global_size, and with launch->local_size unless the result is 0. */
static inline int autotune_best_launch(const char *device, const char *kernel, unsigned work_dim,
                                       const size_t *global_size, autotune_launch *launch)
{
    const autotune_entry *row;
    unsigned axis;
    if (!kernel || !global_size || !launch || work_dim > 3) return AUTOTUNE_NO_SAFE_SIZE;
    row = autotune_answer(device, kernel, work_dim, global_size, launch->local_size, 1);
    for (axis = 0; axis < work_dim; axis++)
        launch->global_size[axis] = row->launch_size[axis] ? (size_t)row->launch_size[axis]
                                                           : global_size[axis];
    launch->options = row->options ? row->options : "";
    return row->result;
}

#endif
