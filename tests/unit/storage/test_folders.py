from onnx_matrix import scope, storage


def test_a_scope_that_keeps_no_outcomes_leaves_no_tensor_and_spares_the_next_scope(empty_cache):
    with scope.opened():
        storage.keep_no_outcomes()
        name = storage.cached_blobs().put(b"a probe")
        assert storage.cached_blobs().has(name)
    assert [path for path in empty_cache.rglob("*") if path.is_file()] == []
    with scope.opened():
        assert storage.cached_blobs().path(name) == empty_cache / "blobs" / name
