"""The standard traits that the flags of /proc/cpuinfo stand for."""

from collections.abc import Iterable

from placement.model.names import STANDARD_TRAITS

_PREFIX = "HW_CPU_X86_"
_RENAMED = {
    "aes": ["AESNI"],
    "bmi1": ["BMI"],
    "fma": ["FMA3"],
    "gfni": ["AVX512GFNI"],
    "md_clear": ["INTEL_MD_CLEAR"],
    "pcid": ["INTEL_PCID"],
    "pclmulqdq": ["CLMUL"],
    "pni": ["SSE3"],
    "rtm": ["TSX"],
    "sev": ["AMD_SEV"],
    "sev_es": ["AMD_SEV_ES"],
    "sev_snp": ["AMD_SEV_SNP"],
    "sha_ni": ["SHA"],
    "svm": ["SVM", "AMD_SVM"],
    "vaes": ["AVX512VAES"],
    "vmx": ["VMX", "INTEL_VMX"],
    "vpclmulqdq": ["AVX512VPCLMULQDQ"],
}


def traits_of_flags(flags: Iterable[str]) -> frozenset[str]:
    """Flags that have no standard trait are dropped."""
    held = {flag.lower() for flag in flags}
    suffixes = {suffix for flag in held for suffix in _RENAMED.get(flag, [flag.replace("_", "").upper()])}
    # GFNI, VAES and VPCLMULQDQ also exist on processors that have no AVX-512.
    usable = {suffix for suffix in suffixes if "avx512f" in held or not suffix.startswith("AVX512")}
    return STANDARD_TRAITS & {_PREFIX + suffix for suffix in usable}
