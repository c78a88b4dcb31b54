//! Each misuse of the macros gets one error on the right token.
//!
//! After changing a message, run with `TRYBUILD=overwrite` and read the difference.

#[test]
fn misuse_is_explained() {
    trybuild::TestCases::new().compile_fail("ui/fail/*.rs");
}
