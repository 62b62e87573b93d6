from mlir_resize.targets import linalg
LANES=(4,8,16)
def plan(resize, steps, lanes): return linalg.plan(resize, steps)
