"""The built-in kernel groups, as data.

Names are split into lower-case words, so `LayerNormKernel` and `layer_norm_kernel` read alike. A term
matches whole words: `conv` finds `conv2d` but not `convert`. In a term, `_` is a word break that the
name may lack, `*` stands for more letters, and `^` for the start of the name.
"""

import re
from typing import NamedTuple

MISC = "misc"

# Never evidence: FBGEMM's GPU library holds mostly embedding kernels, and `kernel` is a common namespace.
SILENT_SCOPES = frozenset({"fbgemm", "fbgemm_gpu", "kernel"})


class Rule(NamedTuple):
    group: str
    terms: str


class Family(NamedTuple):
    """Kernels whose outline is fixed, though their names list other operations.

    `triton_poi_fused_convolution_relu` is the bias and ReLU after a convolution, not the convolution.
    They belong to `group` unless a rule for one of the groups in `may_be` matches.
    """

    group: str
    terms: str
    may_be: str = ""


FAMILIES = (
    Family("gemm", "^cijk ^custom_cijk ^nvjet ^fc_dtype"),
    Family("graph", "^whole_graph_replay"),
    Family("element-wise", "^elementwise_kernel_with_index"),  # arange and linspace
    Family(
        "element-wise",
        "element_wise elem_wise ^eigen_meta_kernel",
        "recurrent adam lamb batchnorm layernorm loss dropout random quantize index",
    ),
    Family("reduce", "^reduce_kernel"),
    Family("element-wise", "^multi_tensor_apply_kernel_copy"),
    Family("optimizer", "multi_tensor_apply ^triton_for", "adam lamb quantize"),
    Family("element-wise", "^triton_poi", "embedding batchnorm layernorm pooling resize loss softmax dropout index"),
    Family("reduce", "^triton_red ^triton_per", "batchnorm layernorm pooling loss softmax scan"),
    Family("gemm", "^triton_tem", "attention conv"),
    Family("scan", "^triton_spl"),
)

# Libraries that dispatch tokens to experts and combine the results, by namespace or name; and their local helpers.
EXPERT_PARALLEL = "deep_ep dpsk_ep hybrid_ep mori_moe uccl_ep inter_node intra_node ep_dispatch ep_combine"
LOCAL = "get_dispatch_layout scan permute unpermute"

# The first match wins, so a fused kernel goes to its costliest part and vague words come last.
_RULES = """
nccl:         nccl* rccl* msccl* oneccl* nvshmem* rocshmem* *userbuffers deep_ep pplx all_reduce* all_gather*
              reduce_scatter* all_to_all* all2all moe_a2a cross_device_reduce quick_reduce send_recv multimem
              notify_dispatch cached_notify collective_permute collective_broadcast async_collective hccl* hcom
memcpy:       mem_cpy* mem_set* mem_zero memory_copy memory_fill ^copy_buffer ^fill_buffer rocclr_copy rocclr_fill
              ^copy_host_to ^copy_device_to ^cuda_unified_memory ^cuda_mem* ^copy_start ^copy_done
kv-cache:     reshape_and_cache concat_and_cache store_kv_cache store_cache append_paged_kv set_kv_buffer set_mla_kv
              kv_indices copy_blocks swap_blocks gather_cache slot_mapping* ^update_kv_cache
attention:    *attention* *attn* flash fmha* *mha mla sdpa fattn ^pa gemm_softmax_gemm batch_prefill batch_decode
              single_prefill single_decode prefill_with_kv decode_with_kv merge_state* xqa bwd_kernel_dk bwd_kernel_dq
              bwd_preprocess ^fwd_kernel_stage fwd_grouped_kernel ^fwd_kernel ^bwd_kernel mqa_logits sage_fwd
              sage_bwd
recurrent:    *rnn* *lstm* gru selective_scan selective_state chunk_scan chunk_state state_passing ssm mamba*
              delta_rule gated_delta gdn kda fused_recurrent chunk_fwd chunk_bwd recompute_w_u solve_tril *wkv
              wy_repr scaled_dot_kkt chunk_local_cumsum
# FBGEMM's table lookups, whose names include the optimizer fused into their backward pass.
embedding:    split_embedding permute_pooled permute_2d permute_indices bounds_check_indices
batchnorm:    batch_norm* bnorm* bn_fw* bn_bw* welford_kernel
pooling:      *pool *pooling
conv:         *conv convolution* convolve convnd *cudnn implicit_gemm igemm_fwd igemm_bwd igemm_wrw *fprop *dgrad
              *wgrad winograd* depthwise im2col im2d2col im3d2col col2im vol2col col2vol fft2d fft1d flip_filter
              mult_and_sum_complex compute_offsets_kernel compute_b_offsets_kernel
gemm:         *gemm* *gemv* mat_mul* mul_mat mm bmm addmm baddbmm mmq_stream mmvq marlin machete cublas* split_k_reduce
              splitk wv_split* llmm ^dot_kernel ^reduce_1_block ^scal_kernel epilogue lora_expand lora_shrink bgmv sgmv
              cutlass_tensorop batched_ptrs
linalg:       *trsm *trsv *getrf *getrs *potrf *geqrf *syrk *syevj *gesvd* cholesky cusolver*
moe:          *moe mo_e expert* topk_gating top_k_gating topk_softmax grouped_top_k routing router expand_input_rows
              ep_scatter ep_gather mm_ids
adam:         *adam adamw adamax
lamb:         lamb
optimizer:    optimizer* sgd adagrad adadelta adafactor rms_prop novo_grad lion lars apply_momentum
rotary:       rotary *rope ro_pe
# A vector's length, not a normalisation layer.
reduce:       l2_norm lp_norm *nrm2
layernorm:    norm *layer_norm *rms_norm group_norm instance_norm qk_norm normalization ln_fwd ln_bwd cu_compute
              rowwise_moments gamma_beta compute_fused_params compute_internal_gradients backward_fused_params
              pow_rsqrt
loss:         loss nll criterion cross_entropy x_entropy xent mse smooth_l1 huber kl_div ctc
resize:       up_sample* resize resampling interpolate grid_sample* upscale roi_align
sampling:     sampling sample sampler multinomial top_p min_p top_k_mask top_k_renorm gumbel penalt* speculative
softmax:      *soft_max
dropout:      *dropout masked_scale
random:       distribution curand* rocrand* philox random rng bernoulli randperm threefry
quantize:     *quant *quantize* quantization qparam *fp8 *fp4 amax abs_max scale_interleave awq gptq
embedding:    embedding* embed compute_grad_weight sum_and_scatter partial_segment* per_segment
sort:         *sort sorting radix top_k mbtopk bitonic onesweep unique searchsorted block_merge
scan:         scan cum_sum cum_prod prefix_sum
fft:          *fft
transpose:    transpose* permute nchw_to_nhwc nhwc_to_nchw nchw2nhwc nhwc2nchw reorder swap_dimension shuffle
reduce:       *reduce reduction arg_max arg_min sum mean welford histogram
index:        index indexing indices gather scatter get_rows set_rows non_zero device_select device_compact
              masked_select take put flip roll one_hot partition ^compute_cuda_kernel
concat:       cat concat* split slice pad padding ^tile ^expand
element-wise: pointwise eltwise unary binary *gelu ge_lu *relu re_lu silu si_lu swish *glu act_and_mul activation*
              sigmoid tanh add addition bias sub subtract mul multiply div divide scale exp sqrt pow clamp clip where
              select compare fill cast convert copy cpy bcast broadcast *axpy op_tensor tensor_op set_tensor triu tril
              mask arange ^transform_kernel
jit:          ^kernel triton fusion ^fused ^wrapped nvfuser cuda_code_gen myl tvmgen xla
"""

# Operator types are tried against these first.
_OPERATOR_RULES = """
misc:         ^autograd ^torch_autograd
pooling:      *pool *pooling
softmax:      *soft_max
gloo:         ^gloo
c10d:         c10d record_param_comms
nccl:         all_reduce* all_gather* all_to_all*
gemm:         ^linear einsum addmv ^mv ^dot fully_connected
reshape:      ^view unsafe_view ^reshape ^shape ^size ^squeeze ^unsqueeze ^flatten ^identity as_strided ^empty ^detach
              ^alias ^narrow ^resolve ^lift_fresh ^t ^unbind ^resize_as
optimizer:    ^foreach
reduce:       ^max ^min ^amax ^all ^any ^var ^std
element-wise: ^erf ^neg ^rsqrt ^log ^abs ^eq ^equal ^ne ^lt ^le ^gt ^ge ^less ^greater ^not ^and ^or ^to ^clone ^zero*
              ^ones ^full ^contiguous ^threshold ^sin ^cos ^rsub ^addcmul ^addcdiv ^lerp ^hardtanh ^reciprocal bitwise
              ^constant_of_shape ^range ^round ^floor
"""


def _rules(text: str) -> list[Rule]:
    return [Rule(*found) for found in re.findall(r"(?m)^([\w-]+):(.*(?:\n .*)*)", text)]


RULES, OPERATOR_RULES = _rules(_RULES), _rules(_OPERATOR_RULES)
