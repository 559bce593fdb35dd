"""Small models of real architectures with random weights, saved as a user's model folder would be."""

import json

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

TEXT = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 2,
}
VISION = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
}


def template(image):
    return (
        "<s>{% for m in messages %}{{ m.role }}\n{% for c in m.content %}"
        f"{{% if c.type == 'image' %}}{image}{{% else %}}{{{{ c.text }}}}{{% endif %}}"
        "{% endfor %}</s>\n{% endfor %}{% if add_generation_prompt %}{{ 'assistant\\n' }}{% endif %}"
    )


def tokenizer(**special):
    """Byte-level with a handful of merges, so that most words take several tokens."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=["<s>", "</s>", "<pad>", *special.values()],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator(["Look at the image and reply with a b A B, the letter of one option"], trainer)
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", pad_token="<pad>", extra_special_tokens=special
    )


def in_parts(parts, chat_template, **settings):
    """Saves a processor part by part, since building the whole of it takes torchvision."""

    def save(folder):
        for part in parts:
            part.save_pretrained(folder)
        (folder / "chat_template.jinja").write_text(chat_template)
        (folder / "processor_config.json").write_text(json.dumps(settings))

    return save


def llava(text_config=tf.LlamaConfig, **text):
    words = tokenizer(image_token="<image>")
    config = tf.LlavaConfig(
        text_config=text_config(**TEXT, **text, vocab_size=len(words)),
        vision_config=tf.CLIPVisionConfig(**VISION),
        image_token_index=words.image_token_id,
    )
    processor = tf.LlavaProcessor(
        tf.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32}),
        words,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template("<image>"),
    )
    return config, processor.save_pretrained


def gemma3():
    """Its image tokens attend both ways, and every other layer sees only the last 12 tokens."""
    words = tokenizer(boi_token="<start_of_image>", eoi_token="<end_of_image>", image_token="<image_soft_token>")
    layers = {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}
    config = tf.Gemma3Config(
        text_config={**TEXT, **layers, "head_dim": 16, "query_pre_attn_scalar": 16, "vocab_size": len(words)},
        vision_config=VISION,
        mm_tokens_per_image=4,
        boi_token_index=words.boi_token_id,
        eoi_token_index=words.eoi_token_id,
        image_token_index=words.image_token_id,
    )
    pixels = tf.Gemma3ImageProcessorPil(size={"height": 32, "width": 32})
    processor = tf.Gemma3Processor(pixels, words, chat_template=template("<start_of_image>"), image_seq_length=4)
    return config, processor.save_pretrained


def qwen(kind, text, vision, patch):
    """Its positions have three axes, and an image takes up fewer of them than it has tokens."""
    words = tokenizer(
        image_token="<|image_pad|>", video_token="<|video_pad|>", start="<|vision_start|>", end="<|vision_end|>"
    )
    config = kind(
        text_config={**TEXT, **text, "vocab_size": len(words)},
        vision_config={"depth": 2, "num_heads": 2, "patch_size": patch, **vision},
        image_token_id=words.image_token_id,
        video_token_id=words.video_token_id,
        vision_start_token_id=words.convert_tokens_to_ids("<|vision_start|>"),
        vision_end_token_id=words.convert_tokens_to_ids("<|vision_end|>"),
    )

    pixels = tf.Qwen2VLImageProcessorPil(size={"shortest_edge": 56 * 56, "longest_edge": 140 * 140}, patch_size=patch)
    return config, in_parts([words, pixels], template("<|vision_start|><|image_pad|><|vision_end|>"))


ROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}}
QWEN_VISION = {"hidden_size": 16, "intermediate_size": 32, "out_hidden_size": 32}
ARCHITECTURES = {
    "llava": llava,
    "llava-mistral": lambda: llava(tf.MistralConfig, sliding_window=40),
    "gemma3": gemma3,
    "qwen2-vl": lambda: qwen(tf.Qwen2VLConfig, ROPE, {"embed_dim": 16, "hidden_size": 32}, 14),
    "qwen2.5-vl": lambda: qwen(tf.Qwen2_5_VLConfig, ROPE, {**QWEN_VISION, "fullatt_block_indexes": [1]}, 14),
    "qwen3-vl": lambda: qwen(
        tf.Qwen3VLConfig, {**ROPE, "head_dim": 16}, {**QWEN_VISION, "deepstack_visual_indexes": [0]}, 16
    ),
}


def hybrid():
    """One of its layers is a convolution over time, which no attention mask can steer."""
    return llava(tf.Lfm2Config, layer_types=["conv", "full_attention"])


IMAGES_FIRST = (
    "<s>{% for m in messages %}{{ m.role }}\n"
    "{% for c in m.content if c.type == 'image' %}{{ '<image>\\n' }}{% endfor %}"
    "{% for c in m.content if c.type == 'text' %}{{ c.text }}{% endfor %}</s>\n{% endfor %}{{ 'assistant\\n' }}"
)


def llava_next():
    """It reads an image in tiles, and its template moves the images to the start of a turn."""
    words, grids = tokenizer(image_token="<image>"), [[32, 64], [64, 32]]
    config = tf.LlavaNextConfig(
        text_config=tf.MistralConfig(**TEXT, vocab_size=len(words), sliding_window=None),
        vision_config=tf.CLIPVisionConfig(**VISION),
        image_token_index=words.image_token_id,
        image_grid_pinpoints=grids,
    )
    pixels = tf.LlavaNextImageProcessorPil(
        size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32}, image_grid_pinpoints=grids
    )
    settings = {"patch_size": 8, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    return config, in_parts([words, pixels], IMAGES_FIRST, processor_class="LlavaNextProcessor", **settings)


def pixtral(kind, merge):
    """Each row of an image's patches ends in a token of text."""
    words = tokenizer(image_token="[IMG]", row="[IMG_BREAK]", end="[IMG_END]")
    config = kind(
        text_config=tf.MistralConfig(**TEXT, vocab_size=len(words), sliding_window=None),
        vision_config=tf.PixtralVisionConfig(**VISION | {"image_size": 64}),
        image_token_index=words.image_token_id,
        vision_feature_layer=-1,
        vision_feature_select_strategy="full",
    )
    pixels = tf.PixtralImageProcessorPil(size={"longest_edge": 48}, patch_size={"height": 8, "width": 8})
    settings = {"processor_class": "PixtralProcessor", "patch_size": 8, "spatial_merge_size": merge}
    return config, in_parts([words, pixels], template("[IMG]"), **settings)


def internvl():
    words = tokenizer(
        start_image_token="<img>", end_image_token="</img>", context_image_token="<IMG_CONTEXT>", video_token="<video>"
    )
    config = tf.InternVLConfig(
        text_config=tf.Qwen2Config(**TEXT, vocab_size=len(words)),
        vision_config=VISION,
        image_token_id=words.context_image_token_id,
        tie_word_embeddings=False,
    )
    pixels = tf.GotOcr2ImageProcessorPil(size={"height": 32, "width": 32})
    return config, in_parts([words, pixels], template("<IMG_CONTEXT>"), image_seq_length=4)


def smolvlm2():
    words = tokenizer(image_token="<image>", fake="<fake_token_around_image>", whole="<global-img>")
    config = tf.SmolVLMConfig(
        text_config=tf.LlamaConfig(**TEXT, vocab_size=len(words)),
        vision_config=VISION,
        image_token_id=words.image_token_id,
        pad_token_id=2,
    )
    pixels = tf.SmolVLMImageProcessorPil(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    return config, in_parts([words, pixels], template("<image>"), image_seq_len=4)


def gemma4(**text):
    marks = {"image": "<|image|>", "boi": "<|image>", "eoi": "<image|>", "boa": "<|audio>", "eoa": "<audio|>"}
    words = tokenizer(**{f"{name}_token": mark for name, mark in marks.items()}, video="<|video|>")
    sizes = {"vocab_size": len(words), "vocab_size_per_layer_input": len(words), "head_dim": 16, "global_head_dim": 32}
    layers = {"num_hidden_layers": 4, "layer_types": ["sliding_attention", "full_attention"] * 2, "sliding_window": 12}
    vision = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "head_dim": 8, "patch_size": 4}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    config = tf.Gemma4Config(
        text_config=TEXT | sizes | layers | text,
        vision_config=vision | heads | {"pooling_kernel_size": 2, "position_embedding_size": 64},
        image_token_id=words.image_token_id,
    )
    pixels = tf.Gemma4ImageProcessorPil(patch_size=4, pooling_kernel_size=2, max_soft_tokens=70)
    parts = {
        "image_processor": json.loads(pixels.to_json_string()),
        "feature_extractor": {"feature_extractor_type": "Gemma4AudioFeatureExtractor"},
        "video_processor": {"video_processor_type": "Gemma4VideoProcessor"},
    }
    return config, in_parts([words], template("<|image|>"), **parts)


def qwen3_5():
    """Its first layer is linear attention, whose state sums up all earlier tokens."""
    linear = {f"linear_{name}": 8 for name in ("key_head_dim", "value_head_dim")}
    linear |= {f"linear_num_{name}_heads": 2 for name in ("key", "value")}
    rope = {"rope_parameters": ROPE["rope_parameters"] | {"partial_rotary_factor": 1.0}}
    text = {**rope, **linear, "head_dim": 16, "layer_types": ["linear_attention", "full_attention"]}
    return qwen(tf.Qwen3_5Config, text, QWEN_VISION, 16)


FAMILIES = {
    "llava-1.6": llava_next,
    "pixtral": lambda: pixtral(tf.LlavaConfig, 1),
    "mistral3": lambda: pixtral(tf.Mistral3Config, 2),
    "internvl3": internvl,
    "smolvlm2": smolvlm2,
    # The small Gemma 4 has inputs for each layer, and layers that share keys. The large attends both ways in an image,
    # and makes some values of its keys.
    "gemma4-small": lambda: gemma4(hidden_size_per_layer_input=8, num_kv_shared_layers=2),
    "gemma4-large": lambda: gemma4(
        hidden_size_per_layer_input=0, use_bidirectional_attention="vision", attention_k_eq_v=True
    ),
    "qwen3.5": qwen3_5,
    "lfm2": hybrid,
}
"""More architectures, which only the test of each one builds."""


def build(architecture, folder, seed=0):
    config, save_processor = architecture()
    torch.manual_seed(seed)
    model = tf.AutoModelForImageTextToText.from_config(config)
    with torch.no_grad():
        # At the usual small scale, attention is nearly uniform and a wrong position or mask would not show.
        for name, weights in model.named_parameters():
            if weights.ndim > 1:
                weights.normal_(0, 0.07 if "lm_head" in name or "embed_tokens" in name else 0.25)
            elif name.endswith("layernorm.weight") and config.model_type == "llava":  # These are folded when fused.
                weights.mul_(torch.empty_like(weights).uniform_(0.5, 1.5))
        # Fused layers must not mistake one norm for another, nor leave out Gemma 4's scalar.
        for name, weights in model.get_decoder().state_dict().items():
            if name.endswith(("norm.weight", "layer_scalar")) and config.model_type.startswith(("gemma", "qwen3_vl")):
                weights.add_(torch.empty_like(weights).uniform_(-0.4, 0.1))
    model.save_pretrained(folder)
    save_processor(folder)
    return folder


def save_diffusion(folder):
    import diffusers

    torch.manual_seed(0)
    words = tokenizer()
    words.model_max_length = 77
    small = {"block_out_channels": (8,), "norm_num_groups": 4, "layers_per_block": 1}
    blocks = {"down_block_types": ("CrossAttnDownBlock2D",), "up_block_types": ("CrossAttnUpBlock2D",)}
    diffusers.StableDiffusionPipeline(
        unet=diffusers.UNet2DConditionModel(sample_size=16, cross_attention_dim=32, **small, **blocks),
        vae=diffusers.AutoencoderKL(**small),
        text_encoder=tf.CLIPTextModel(tf.CLIPTextConfig(vocab_size=len(words), **TEXT)),
        tokenizer=words,
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(folder)
    return folder


def save_flux(folder, kind):
    """Its square is 128 pixels wide, and its patches 2."""
    import diffusers

    torch.manual_seed(0)
    words = tokenizer()
    words.model_max_length = 8
    sizes = {"attention_head_dim": 8, "num_attention_heads": 1, "joint_attention_dim": 8, "pooled_projection_dim": 32}
    blocks = {"num_layers": 1, "num_single_layers": 0, "in_channels": 4, "axes_dims_rope": (2, 2, 4)}
    small = {"block_out_channels": (4,), "norm_num_groups": 2, "layers_per_block": 1, "mid_block_add_attention": False}
    t5 = tf.T5Config(vocab_size=len(words), d_model=8, d_kv=8, d_ff=8, num_layers=1, num_heads=1)
    getattr(diffusers, kind)(
        transformer=diffusers.FluxTransformer2DModel(**sizes, **blocks, guidance_embeds=True),
        vae=diffusers.AutoencoderKL(**small, latent_channels=1, shift_factor=0.1),
        text_encoder=tf.CLIPTextModel(tf.CLIPTextConfig(vocab_size=len(words), **TEXT)),
        text_encoder_2=tf.T5EncoderModel(t5),
        tokenizer=words,
        tokenizer_2=words,
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
    ).save_pretrained(folder)
    return folder


def save_nli(folder, labels, padding_side=None):
    torch.manual_seed(0)
    words = tokenizer()
    if padding_side:
        words.padding_side = words.init_kwargs["padding_side"] = padding_side
    sizes = {name: value for name, value in TEXT.items() if name != "num_key_value_heads"}
    config = tf.BertConfig(**sizes, vocab_size=len(words), id2label=dict(enumerate(labels)), initializer_range=0.3)
    tf.BertForSequenceClassification(config).save_pretrained(folder)
    words.save_pretrained(folder)
    return folder


def build_sentence_embedder(folder):
    """A random BERT that knows only letters."""
    letters = [prefix + letter for prefix in ("", "##") for letter in "abcdefghijklmnopqrstuvwxyz"]
    vocabulary = {
        token: number for number, token in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters])
    }
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    config = tf.BertConfig(vocab_size=len(vocabulary), max_position_embeddings=256, **sizes)
    tf.BertModel(config).save_pretrained(folder)
    tf.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder
