"""What every kernel shares, whatever produces its rows.

    source: view, cast, elementwise ─ producer ─ elementwise, with other tensors ─ ending

`kernel` emits the `dispatch`. A producer loads through `source` and `access`, and hands each vector
back to the kernel, which applies the ops behind the producer and stores it as the `endings` say.
"""
