"""Families of operators, as patterns for their types in PyTorch and in ONNX."""

PYTORCH_PRIMITIVE = "^aten::"
"""PyTorch's own operators, which call nothing of the user's."""
MODEL_OPERATOR = r"^aten::(embedding|conv\w*|linear|matmul|addmm|b?mm|lstm|gru)$"
"""Operators with which a model's own work begins, so that their shapes show its inputs."""
INPUT_LAYER = "^aten::(embedding|conv2d)$"
ALLOCATING = "^aten::empty"
ONLY_ALLOCATING = "^aten::(empty|new_empty|resize_)"
SHAPE_QUERY = "^Shape$"

# Products and convolutions
WEIGHTED_PRODUCT = "^(aten::linear|aten::addmm|MatMul|FusedMatMul|Gemm|FusedGemm|MatMulNBits|DynamicQuantizeMatMul)$"
PRODUCT = f"{WEIGHTED_PRODUCT}|^aten::(matmul|b?mm|mv)$"
BATCHED_PRODUCT = "^(aten::(bmm|baddbmm)|MatMul|FusedMatMul)$"
WEIGHT_IS_SECOND = r"^aten::(linear|conv\dd)$"
LIBRARY_CONVOLUTION = r"^aten::((cudnn|miopen)_convolution\w*|convolution_backward)$"

# Attention
ATTENTION = "attention"
MATH_ATTENTION = "^aten::_scaled_dot_product_attention_math$"
SOFTMAX = "^(aten::_?(safe_)?softmax|Softmax)$"
SCORES_OPERATOR = "bmm$|(?i)softmax"
"""Operators that see attention's scores with the batch and the heads folded into one dimension."""

# Moving data
VIEW = r"^aten::(_unsafe_view|view|reshape|t|transpose|permute|expand|(un)?squeeze|(un)?flatten|select|slice|detach)$"
SPLITTING = "^(aten::(unbind|split|split_with_sizes|chunk)|Split)$"
"""Operators that cut a tensor into all its pieces at once."""
PICKING = "^(aten::(select|slice|narrow)|Slice|Gather)$"
"""Operators that take one piece of a tensor."""
CAST = "^aten::to$"
COPYING = "^(aten::(copy_|cat|index|index_select|gather)|Transpose|Concat|Slice|Split|Expand|Tile|Pad)$"
CONCATENATING = "^(aten::cat|Concat)$"
LAYOUT_CONVERSION = "^Reorder(Input|Output)$"
REFORMAT = "^Reformat$"

# Training
EMBEDDING = "^aten::embedding(_bag)?$"
DENSE_EMBEDDING_GRADIENT = "^aten::_?embedding(_bag)?_dense_backward$"
FUSED_OPTIMIZER = r"^aten::_fused_(adam|sgd|adagrad)|^Optimizer\.step#\w*(Fused|8bit|CPUAdam)"
HAS_FUSED_FORM = r"^Optimizer\.step#(AdamW?|SGD|Adagrad)\.step"
FOREACH = "^aten::_foreach_"
TRAINING_ROUTINE = r"^aten::(_foreach_|_amp_|\w+_$|(to|as_strided|linalg_vector_norm|\w+_like|\w+_dense_tensors)$)"
"""Operators that move a batch, or that scale, clip or update weights and gradients outside an optimizer."""
DROPOUT_MASK = "^aten::(bernoulli_|native_dropout)$"
DROPOUT = "^aten::(feature_)?dropout_?$"
NAN_TEST = "^aten::isnan$"
READS_A_TEST = "^aten::(_is_any_true|any|item|is_nonzero)$"

# What makes the CPU wait for a GPU
READS_A_NUMBER = "^aten::(item|_local_scalar_dense)$"
TESTS_A_TENSOR = "^aten::(is_nonzero|equal|allclose)$"
MASKING = r"^aten::(index|_?index_put\w*|masked_select)$"
TRANSFER = "^aten::(to|_to_copy|copy_)$"

# ONNX Runtime's graph optimiser
DEQUANTIZING = "^DequantizeLinear$"
VARIES_WITHOUT_INPUTS = "^(If|Loop|Scan|Random.*|Multinomial|Bernoulli|Dropout|Memcpy.*)$"
"""Nodes that may give another result in each run, or read more than their listed inputs."""
FUSED_NODE = "^(Fused|Nhwc|Reorder|Bias|Fast|Quick|Skip|Simplified|Embed|QLinear|DynamicQuantizeMatMul|MatMulIntegerTo)"
FUSED_NODE_NAME = "Fusion|_nchwc$|^fused "
INSERTED_CAST_NAME = "^InsertedPrecisionFreeCast_"
FUSABLE_CHAINS = {
    "layer norms": ("ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add",),
    "RMS norms": ("Pow ReduceMean Add Sqrt Div Mul",),
    "GELUs": ("Div Erf Add Mul Mul", "Mul Erf Add Mul Mul"),
    "batch norms": ("(?<=Conv )BatchNormalization(?: Relu| Clip)?",),
}
FUSABLE_ON_THE_CPU = {"activations": ("(?<=Conv )(?:Relu|Clip|LeakyRelu)", "(?<=Gemm )Relu")}
"""Chains of nodes that the optimiser removes or makes one, as patterns for their types joined by spaces."""
