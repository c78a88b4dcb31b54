//! Tables of functions from a shared library that may be absent or incomplete.

use std::ffi::{CStr, OsStr, c_char};

use libloading::Library;

/// Declares a struct of C functions that return a status, with a `resolve` that looks them up.
/// Where several names are given, the first that exists is used.
macro_rules! functions {
    ($table:ident { $($field:ident = $($name:literal)|+ ($($argument:ty),*);)* }) => {
        pub(super) struct $table {
            $(pub(super) $field: unsafe extern "C" fn($($argument),*) -> u32,)*
        }

        impl $table {
            /// Fails with the name of a function that is missing.
            pub(super) fn resolve(
                library: &'static libloading::Library,
            ) -> Result<Self, &'static str> {
                Ok(Self {$(
                    // SAFETY: the table gives each function its signature from the C header.
                    $field: unsafe { $crate::cuda::library::find(library, &[$($name),+]) }?,
                )*})
            }
        }
    };
}
pub(super) use functions;

/// # Safety
///
/// `F` must be the type of the function.
pub(super) unsafe fn find<F: Copy>(
    library: &'static Library,
    names: &[&'static str],
) -> Result<F, &'static str> {
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    let found = names.iter().find_map(|&name| unsafe { library.get::<F>(name) }.ok());
    found.map(|symbol| *symbol).ok_or(names[0])
}

/// Loads a library for good: it may have started threads or registered exit hooks.
pub(super) fn open(path: &OsStr) -> Option<&'static Library> {
    // SAFETY: only NVIDIA's libraries are opened, and their initialisers have no preconditions.
    let library = unsafe { Library::new(path) }.ok()?;
    Some(Box::leak(Box::new(library)))
}

/// The name that a library's `lookup` function gives to `error`.
#[cold]
pub(super) fn error_name(
    error: u32,
    lookup: unsafe extern "C" fn(u32, *mut *const c_char) -> u32,
) -> String {
    let mut name = std::ptr::null();
    // SAFETY: the pointer is to a local.
    unsafe { lookup(error, &raw mut name) };
    if name.is_null() {
        return format!("error {error}");
    }
    // SAFETY: the driver and CUPTI both give a static C string.
    unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned()
}
