//! Puts each site on the list of all sites.

/// Has the loader add a static `Site` to the list.
#[doc(hidden)]
#[macro_export]
macro_rules! __list_site {
    ($site:ident) => {
        extern "C" fn __gpu_timed_list() {
            static LISTING: $crate::expansion::Listing = $crate::expansion::Listing::new(&$site);
            LISTING.add();
        }
        #[used]
        #[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
        #[cfg_attr(
            target_vendor = "apple",
            unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")
        )]
        #[cfg_attr(all(unix, not(target_vendor = "apple")), unsafe(link_section = ".init_array"))]
        static __GPU_TIMED_LIST: extern "C" fn() = __gpu_timed_list;
    };
}
