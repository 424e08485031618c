def row(kernel, status, latency):
    return {"kernel": kernel, "status": status, "latency_ms": latency, "tflops": 1 / latency, "max_err": 0.0}
