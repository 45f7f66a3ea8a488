cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__) \\
        && !defined(__SANITIZE_ADDRESS__) && !defined(DFCONF_PORTABLE)
    #define DFCONF_HAS_CLONES
    #define DFCONF_CLONED __attribute__((target_clones("avx2", "default"), flatten))
    #define DFCONF_WIDE __attribute__((target_clones("avx512f", "avx2", "default"), flatten))
    /* Cython repeats the return type on a local variable, where the attribute is harmless. */
    #pragma GCC diagnostic ignored "-Wattributes"
    #else
    #define DFCONF_CLONED
    #define DFCONF_WIDE
    #endif
    """
    # A function with this return type is compiled twice, and the loader picks AVX2 where the
    # processor has it. Whatever it calls is inlined into both copies. Return 0.
    ctypedef int cloned "DFCONF_CLONED int"
    # With a third copy for AVX-512, which pays only in loops that are bound by arithmetic.
    ctypedef int cloned_wide "DFCONF_WIDE int"
