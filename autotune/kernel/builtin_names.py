"""The names that OpenCL C itself provides, sorted by what they reveal of a launch."""

import re

_WIDTH = r"(?:2|3|4|8|16)?"
_ROUNDING = r"(?:_rt[ezpn])?"
_NUMBER = rf"(?:u?(?:char|short|int|long)|half|float|double){_WIDTH}"


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.split()))


ATTRIBUTE_WORDS = ("__attribute__", "__attribute")
ASSEMBLY_WORDS = ("asm", "__asm", "__asm__")

# Words that may stand before a parenthesis without naming a function.
KEYWORD = _any_of(rf"""
    {_NUMBER} void bool unsigned signed size_t ptrdiff_t u?intptr_t const volatile
    (?:__)?(?:global|constant|private|generic|restrict|kernel|inline) static typedef struct union
    enum if else for while do switch case return sizeof vec_step __typeof(?:__)?
    __alignof(?:__)? _Alignof _Static_assert __attribute(?:__)?
""")

_HARMLESS_ATTRIBUTE = _any_of(r"""
    (?:__)?(?:aligned|packed|endian|unused|used|const|pure|overloadable|always_inline|noinline
    nothrow|ext_vector_type|vector_size|vec_type_hint|work_group_size_hint|opencl_unroll_hint
    nosvm|fallthrough)(?:__)?
""")

_HARMLESS_FUNCTION = _any_of(rf"""
    get_global_id get_work_dim printf prefetch shuffle2?
    a?(?:cos|sin|tan)(?:h|pi)? atan2(?:pi)? cbrt ceil copysign erfc? exp(?:2|10|m1)? fabs fdim floor
    fma fmax fmin fmod fract frexp hypot ilogb ldexp lgamma(?:_r)? log(?:2|10|1p|b)? mad maxmag
    minmag modf nan nextafter pow[nr]? remainder remquo rint rootn round r?sqrt sincos tgamma trunc
    (?:half|native)_(?:cos|divide|exp|exp2|exp10|log|log2|log10|powr|recip|rsqrt|sin|sqrt|tan)
    abs(?:_diff)? (?:add|sub|mad)_sat r?hadd clamp clz ctz (?:mad|mul)(?:_hi|24) max min rotate
    upsample popcount degrees mix radians step smoothstep sign cross dot
    (?:fast_)?(?:distance|length|normalize) any all (?:bit)?select signbit
    is(?:equal|notequal|greater|greaterequal|less|lessequal|lessgreater)
    is(?:finite|inf|nan|normal|ordered|unordered)
    convert_{_NUMBER}(?:_sat)?{_ROUNDING} as_(?:{_NUMBER}|size_t|ptrdiff_t|u?intptr_t)
    v(?:load|store){_WIDTH} v(?:load|store)a?_half{_WIDTH}{_ROUNDING}
    (?:read|write)_image(?:f|i|ui|h)
    get_image_(?:width|height|depth|dim|array_size|channel_data_type|channel_order)
    atom(?:ic)?_(?:add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor) atomic_init ATOMIC_VAR_INIT
    atomic_(?:load|store|exchange|compare_exchange_(?:strong|weak))(?:_explicit)?
    atomic_(?:fetch_(?:add|sub|or|xor|and|min|max)|flag_(?:test_and_set|clear))(?:_explicit)?
""")

HARMLESS = _any_of(f"{KEYWORD.pattern} {_HARMLESS_ATTRIBUTE.pattern} {_HARMLESS_FUNCTION.pattern}")

# Their values change when a launch is cut into parts by global offsets.
WHOLE_LAUNCH = _any_of("get_global_(?:size|offset|linear_id)")

GROUP_FUNCTION = _any_of(r"""
    get_local_(?:id|size|linear_id) get_group_id get_num_groups get_enqueued_local_size barrier
    (?:read_|write_)?mem_fence atomic_work_item_fence wait_group_events
    (?:async_|intel_)?(?:work|sub)_group_\w+ get_\w*sub_group\w*
""")
GROUP_SCOPE = _any_of("memory_scope_(?:work|sub)_group")
REQUIRED_SIZE = _any_of(r"(?:__)?(?:intel_|qcom_)?reqd_\w+")
LOCAL_MEMORY = _any_of("(?:__)?local (?:__)?opencl_local(?:__)? to_local")

# A source that defines one of these may be standing in for a builtin that some drivers have.
DRIVER_FUNCTION = _any_of(r"""
    _[_A-Z]\w* _?cl_\w+ (?:intel|amdgcn|amd|arm|qcom|img|nvvm|nv)_\w+ \w*(?:work|sub)_?group\w*
    enqueue_(?:kernel|marker) ndrange_[123]D get_(?:default_queue|fence) to_(?:global|private)
    (?:reserve_|commit_)?(?:read|write)_pipe address_space alias
""")
# Through these, a kernel can reach a driver's own variables.
DRIVER_VARIABLE = _any_of(r"extern _\w*?(?i:local|group|builtin|global_offset).*")
