//! One life of a CUDA context: whether it is still there, and keeping it until samples are read.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::driver::Driver;
use super::gate::{Gate, Pass};
use super::handles::{ContextHandle, DeviceHandle, EventHandle};
use crate::report::Reason;
use crate::sync::lock;

/// A context from its creation to its destruction. A reset starts a new one.
pub(crate) struct Context {
    pub(super) driver: &'static Driver,
    pub(crate) handle: ContextHandle,
    /// Unlike the handle, this is never used again.
    pub(crate) id: u64,
    pub(crate) device: DeviceHandle,
    /// Only a primary context can be kept alive.
    pub(crate) is_primary: bool,
    pub(super) gate: Gate,
    pub(super) spare_events: Mutex<Vec<EventHandle>>,
    /// Whether we hold one of the driver's references.
    retained: Mutex<bool>,
    /// Set only while `retained` is, so that a timed call need not lock.
    kept: AtomicBool,
    /// Whether the host has given back a reference since we took ours.
    pub(crate) was_released: AtomicBool,
}

/// Proof that a context is alive, and will be until this is dropped. Events are used only with one.
pub(crate) struct LiveContext<'a> {
    pub(crate) context: &'static Context,
    pub(super) _pass: Pass<'a>,
}

impl Driver {
    /// Calls no CUDA function.
    pub(crate) fn contexts(&self) -> Vec<&'static Context> {
        lock(&self.contexts).clone()
    }
}

impl Context {
    /// The context that has this handle now. The host must be using it.
    pub(super) fn of(
        driver: &'static Driver,
        handle: ContextHandle,
    ) -> Result<&'static Self, Reason> {
        // SAFETY: the pointer is to a local; the driver reports a destroyed context as an error.
        let id = driver.get(|id| unsafe { (driver.call.ctx_get_id)(handle, id) })?;
        let find = |known: &[&'static Self]| {
            known.iter().copied().find(|known| known.id == id && !known.gate.is_closed())
        };
        if let Some(known) = find(&lock(&driver.contexts)) {
            return Ok(known);
        }
        // Callbacks take the lock, so the driver is asked without it.
        let device = driver.within(handle, || {
            // SAFETY: the pointer is to a local.
            driver.get(|device| unsafe { (driver.call.ctx_get_device)(device) })
        })?;
        let is_primary = driver.relaxed(|| primary_of(driver, device)) == Some(handle);
        let mut contexts = lock(&driver.contexts);
        Ok(find(&contexts).unwrap_or_else(|| {
            let context = Box::leak(Box::new(Self {
                driver,
                handle,
                id,
                device,
                is_primary,
                gate: Gate::default(),
                spare_events: Mutex::default(),
                retained: Mutex::new(false),
                kept: AtomicBool::new(false),
                was_released: AtomicBool::new(false),
            }));
            contexts.push(context);
            context
        }))
    }

    /// Whether the driver still has this context.
    #[inline]
    pub(super) fn exists(&self) -> bool {
        let mut id = 0;
        // SAFETY: the pointer is to a local; the driver reports a destroyed context as an error.
        unsafe { (self.driver.call.ctx_get_id)(self.handle, &raw mut id) == 0 && id == self.id }
    }

    fn enter_if_it_exists(&'static self) -> Option<LiveContext<'static>> {
        let pass = self.gate.enter().filter(|_| self.exists())?;
        Some(LiveContext { context: self, _pass: pass })
    }

    /// For reading events outside a timed call.
    pub(crate) fn enter(&'static self) -> Option<LiveContext<'static>> {
        self.is_active().then(|| self.enter_if_it_exists())?
    }

    /// This blocks while a reset runs, which nothing else tells us when launches are unwatched.
    fn is_active(&self) -> bool {
        !self.is_primary || primary_is_active(self.driver, self.device)
    }

    /// Stops all use of the context's events. Calls no CUDA function.
    pub(crate) fn close(&self) {
        self.gate.close();
        *lock(&self.spare_events) = Vec::new();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.gate.is_closed()
    }

    #[inline]
    pub(crate) fn is_kept(&self) -> bool {
        self.kept.load(Ordering::SeqCst)
    }

    /// Keeps the context alive even if the host lets it go. Call this after queuing a sample.
    #[inline]
    pub(crate) fn keep(&'static self) {
        if self.is_primary && !self.is_kept() {
            self.retain();
        }
    }

    #[cold]
    fn retain(&'static self) {
        let mut retained = lock(&self.retained);
        // Retaining a dead primary context would create a new one.
        if !*retained && let Some(_alive) = self.enter_if_it_exists() {
            *retained = self.driver.relaxed(|| retain_primary(self.driver, self.device)).is_some();
        }
        self.kept.store(*retained, Ordering::SeqCst);
    }

    /// Undoes [`keep`](Self::keep), unless `has_samples` finds that one was queued meanwhile.
    pub(crate) fn let_go(&self, has_samples: impl FnOnce() -> bool) {
        let was_kept = self.kept.swap(false, Ordering::SeqCst);
        if has_samples() {
            self.kept.fetch_or(was_kept, Ordering::SeqCst);
            return;
        }
        let mut retained = lock(&self.retained);
        if !self.is_kept() && std::mem::take(&mut *retained) {
            self.was_released.store(false, Ordering::Relaxed);
            release_primary(self.driver, self.device);
        }
    }

    /// Drops the context from [`Driver::contexts`] if it is gone and not retained. A watched
    /// teardown closes it, so the driver need not be asked.
    pub(crate) fn forget_if_gone(&self, is_watched: bool) {
        // Asking about a dead context fails, which compute-sanitizer would report.
        let exists = || self.is_active() && self.exists();
        if !self.is_kept() && (self.gate.is_closed() || !(is_watched || exists())) {
            self.close();
            lock(&self.driver.contexts).retain(|known| !std::ptr::eq(*known, self));
        }
    }
}

fn primary_is_active(driver: &Driver, device: DeviceHandle) -> bool {
    let (mut flags, mut active) = (0, 0);
    // SAFETY: the pointers are to locals.
    unsafe { (driver.call.primary_get_state)(device, &raw mut flags, &raw mut active) };
    active != 0
}

fn retain_primary(driver: &Driver, device: DeviceHandle) -> Option<ContextHandle> {
    // SAFETY: the pointer is to a local.
    let retain = |context| unsafe { (driver.call.primary_retain)(context, device) };
    driver.get(retain).ok()?
}

/// Gives back a reference of our own, which a reset leaves in place.
fn release_primary(driver: &Driver, device: DeviceHandle) {
    // SAFETY: the call takes no pointer, and fails if nothing is retained.
    unsafe { (driver.call.primary_release)(device) };
}

/// The device's primary context, without creating it.
fn primary_of(driver: &Driver, device: DeviceHandle) -> Option<ContextHandle> {
    if !primary_is_active(driver, device) {
        return None;
    }
    let primary = retain_primary(driver, device)?;
    release_primary(driver, device);
    Some(primary)
}
