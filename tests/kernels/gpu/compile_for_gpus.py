"""Compile each Triton kernel for sm_80 and sm_90, with the arguments that its launcher passes. No GPU is needed."""

from functools import partial

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from eventssl.augment.gather_gpu import sum_and_warp_images
from eventssl.kernels import NeuronSettings, TdBN, build_neuron
from eventssl.kernels.gpu import block

POINTER_TYPES = {torch.bfloat16: "*bf16", torch.float32: "*fp32", torch.int32: "*i32", torch.int64: "*i64"}


def get_triton_type(value):
    if torch.is_tensor(value):
        return POINTER_TYPES[value.dtype]
    return "fp32" if isinstance(value, float) else "i32"


def compile_kernel(kernel, *args, num_warps, **kwargs):
    values = dict(zip(kernel.arg_names, args, strict=False)) | kwargs
    constants = {
        parameter.name: values[parameter.name]
        for parameter in kernel.params
        if parameter.is_constexpr or values[parameter.name] is None
    }
    signature = {name: "constexpr" if name in constants else get_triton_type(values[name]) for name in kernel.arg_names}
    pointer_indices = [index for index, type_name in enumerate(signature.values()) if type_name.startswith("*")]
    alignments = {(index,): [["tt.divisibility", 16]] for index in pointer_indices}
    for capability in (80, 90):
        source = ASTSource(kernel, signature, constants, alignments)
        compiled = triton.compile(source, GPUTarget("cuda", capability, 32), {"num_warps": num_warps})
        print(kernel.__name__, f"sm_{capability}", len(compiled.asm["cubin"]), "bytes of cubin")


def run_block(shape, has_residual, pool, neuron_settings):
    x = torch.zeros(shape, dtype=torch.bfloat16)
    statistics = block.compute_batch_statistics(block.compute_moment_sums(x), 100, TdBN(shape[-1]))
    arguments = x, x if has_residual else None, statistics, build_neuron(neuron_settings).kernel_constants, pool
    du, sums = block.compute_input_current_gradient(*arguments, block.fire_and_pool(*arguments))
    block.compute_norm_input_gradient(du, x, block.compute_norm_gradients(sums, statistics, 0.01, True), du)


def main():
    # `kernel[grid](...)` now compiles the kernel, and does not launch it.
    triton.JITFunction.__getitem__ = lambda kernel, grid: partial(compile_kernel, kernel)
    run_block((2, 10, 48, 48, 64), False, 2, NeuronSettings(surrogate="rect"))
    run_block((1, 3, 7, 5, 24), True, 1, NeuronSettings(surrogate="atan"))
    run_block((2, 8, 8, 8, 32), False, 2, NeuronSettings(kind="speck"))
    sum_and_warp_images(torch.zeros(80, 48, 48), torch.zeros(6, 32, 2, dtype=torch.int64), torch.zeros(6, 15), (24, 24))


if __name__ == "__main__":
    main()
