// Stands in for `hal.device.queue.alloca`, and takes the buffer from the device's own allocator.
// Loading a model needs no compiler, so the compiled form lies beside this file. To make it anew:
//   iree-compile allocation.mlir --compile-mode=vm --iree-vm-emit-polyglot-zip=false -o allocation.vmfb
vm.module public @own {
  vm.import private @hal.device.allocator(%device: !vm.ref<!hal.device>) -> !vm.ref<!hal.allocator>
  vm.import private @hal.allocator.allocate(
      %allocator: !vm.ref<!hal.allocator>, %queues: i64, %memory: i32, %usage: i32, %size: i64
  ) -> !vm.ref<!hal.buffer>
  vm.import private @hal.device.queue.barrier(
      %device: !vm.ref<!hal.device>, %queues: i64,
      %wait: !vm.ref<!hal.fence>, %signal: !vm.ref<!hal.fence>, %flags: i64)

  vm.export @alloca as("device.queue.alloca")
  vm.func private @alloca(
      %device: !vm.ref<!hal.device>, %queues: i64,
      %wait: !vm.ref<!hal.fence>, %signal: !vm.ref<!hal.fence>,
      %pool: i64, %memory: i32, %usage: i32, %size: i64, %flags: i64
  ) -> !vm.ref<!hal.buffer> {
    %none = vm.const.i64 0
    %one = vm.const.i64 1
    // The cache takes no empty buffer.
    %bytes = vm.max.i64.s %size, %one : i64
    // Every request gets one kind of memory, DEVICE_LOCAL with the DEFAULT usage, as the copies of
    // inputs do. The cache serves a request only with a buffer of its own kind.
    %local = vm.const.i32 48
    %default = vm.const.i32 3075
    %allocator = vm.call @hal.device.allocator(%device)
        : (!vm.ref<!hal.device>) -> !vm.ref<!hal.allocator>
    %buffer = vm.call @hal.allocator.allocate(%allocator, %queues, %local, %default, %bytes)
        : (!vm.ref<!hal.allocator>, i64, i32, i32, i64) -> !vm.ref<!hal.buffer>
    // Later work relies on the signal to come after earlier work.
    vm.call @hal.device.queue.barrier(%device, %queues, %wait, %signal, %none)
        : (!vm.ref<!hal.device>, i64, !vm.ref<!hal.fence>, !vm.ref<!hal.fence>, i64) -> ()
    vm.return %buffer : !vm.ref<!hal.buffer>
  }
}
