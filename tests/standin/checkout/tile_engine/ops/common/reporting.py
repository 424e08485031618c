def row(kernel, status, latency, max_err):
    return {
        "kernel": kernel,
        "status": status,
        "latency_ms": latency,
        "tflops": 1 / latency,
        "max_err": max_err,
    }
