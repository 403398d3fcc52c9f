"""The limit on BLAS's threads."""

from superclique import compute


def test_blas_gets_its_threads_back_when_the_last_caller_is_done():
    def threads():
        return {each["num_threads"] for each in compute._blas().info()}

    with compute._blas().limit(limits=2):
        before, first, second = threads(), compute.serial_blas(), compute.serial_blas()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() <= {1}
        assert threads() == before
