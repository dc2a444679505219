def test_dimensions_that_must_agree_do(generate):
    graph = """g (float[unk__1, unk__2] a, float[unk__3, unk__4] b, float[p, q] c, float[r, s] d)
        => (float[] y, float[] z) { y = Concat<axis=0>(a, b) t = Add(c, d) z = MatMul(t, w) }"""
    a, b, c, d = generate(graph, {"w": (6, 2)}).values()
    assert a.shape == b.shape and c.shape == d.shape and c.shape[1] == 6


def test_an_image_survives_its_strides_and_has_the_weights_channels(generate):
    layers = " ".join(f"t{n + 1} = Conv<strides=[2, 2]>(t{n}, k)" for n in range(5))
    (image,) = generate(
        f"g (float[b, c, h, w] t0) => (float[] t5) {{ {layers} }}", {"k": (3, 3, 3, 3)}
    ).values()
    _, channels, height, width = image.shape
    assert channels == 3 and height != width and height % 32 == width % 32 == 0 and min(height, width) >= 63


def test_a_vision_transformer_gets_one_patch_for_each_position(generate):
    graph = "g (float[b, c, h, w] x) => (float[] y) { y = Conv<strides=[4, 4]>(x, k) }"
    assert generate(graph, {"k": (8, 3, 4, 4), "positions": (1, 50, 8)})["x"].shape[1:] == (3, 28, 28)
