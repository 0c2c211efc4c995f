// Package gpu reads NVIDIA GPUs through NVML and attributes their use to
// workloads.
//
// Any NVML call can block for ever or end the process, so the agent makes none
// itself. A [Reader] supervises a child process that runs [RunChild], where
// each GPU has a goroutine of its own. That gives these guarantees:
//
//   - A reading returns by its deadline, whatever the driver does.
//   - Values are fresh or absent. A GPU that does not answer is reported with
//     a state and no readings, and does not hide the others.
//   - There is at most one child, even when the kernel cannot kill it, and none
//     stays on a machine without a driver. The child exits when the agent does.
//   - The shares of a device never add up to more than the device.
//
// A program that imports this package must be linked with lazy binding, the
// toolchain's default. With "-z now" it fails before main.
package gpu
