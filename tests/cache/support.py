from autotune.cache import store

HOSTILE = [
    'a"b\\',
    "*/ ??/ #error\n",
    "Intel(R) UHD Graphics 630",
    "../x/y",
    "%s%n é\t1",
    "a",
    "ab",
    "$rows",
]


def add(*entries, device="card", **how):
    store.add(store.DeviceCache(device, "platform", entries), **how)
