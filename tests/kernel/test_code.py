def test_the_identity_in_stored_caches_never_changes(source):
    code = source("// é\r\nkernel void k(global int *a) {}\n", options="-cl-mad-enable -DA").read()
    assert (code.digest, code.macros) == ("eefe99559654dda82222105a", {"A": "1"})
