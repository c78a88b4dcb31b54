//! The attribute behind gpu-timed. Depend on `gpu-timed` instead.
