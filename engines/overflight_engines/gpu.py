"""Whether there is an NVIDIA GPU. ONNX Runtime says yes on any machine, and PyTorch takes seconds to import."""

import ctypes


def has_gpu() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int(0)
    return bool(driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0)
