import pytest

from autotune.kernel.local_memory.guarded import guarded_copy


@pytest.fixture
def no_fallback(monkeypatch):
    """Falling back on the guards alone would hide a mistake in the rewriting."""

    def always_checked(code, signature, check_accesses):
        return guarded_copy(code, signature, check_accesses=True)

    monkeypatch.setattr("autotune.kernel.local_memory.guarded.guarded_copy", always_checked)
