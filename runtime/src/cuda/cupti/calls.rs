//! The driver calls that are watched.
//!
//! `.ci/check-cupti-table` compares this table with CUPTI's headers, and lists the calls that take a
//! stream and are left out, with the reasons.

use Effect::{
    AddNode, Allocate, BeginCapture, CreateStream, DestroyContext, DestroyExec,
    DestroyGreenContext, DestroyStream, EditExec, EndCapture, Free, HoldDriver, Instantiate, Queue,
    QueueAnywhere, Record, ReleaseDevice, ResetDevice, SyncContext, SyncEvent, SyncGivenContext,
    SyncStream, UpdateExec,
};
use Queues::{Batch, Cooperative, Graph, Kernel, Ordering, Transfer, Unrecorded};
use StreamArgument::{At, Implicit, InConfig};

/// What a call puts on its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Queues {
    /// A kernel, which gets one record.
    Kernel,
    /// The same, launched cooperatively.
    Cooperative,
    /// A copy or memset, which gets a record for each stage, and none if it is empty.
    Transfer,
    /// A batch of copies, which gets any number of records.
    Batch,
    /// A graph, which gets a record for most of its nodes.
    Graph,
    /// Work that gets no record.
    Unrecorded,
    /// No work, but something that later work may have to wait for.
    Ordering,
}

impl Queues {
    #[inline]
    pub(crate) fn is_work(self) -> bool {
        self != Self::Ordering
    }

    #[inline]
    pub(crate) fn gets_records(self) -> bool {
        self.is_work() && self != Self::Unrecorded
    }
}

/// Where a call's parameters name the stream.
#[derive(Clone, Copy)]
pub(crate) enum StreamArgument {
    /// At this byte offset.
    At(u8),
    /// In the `CUlaunchConfig` that the first parameter points to.
    InConfig,
    /// Nowhere: it uses the default stream.
    Implicit,
}

/// Where device memory comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Heap {
    /// Freeing it waits for all the work of its context, and holds up other threads' calls.
    Context,
    /// The same, in rows whose width the driver picks.
    Pitched,
    /// Physical memory, which may be the host's.
    Physical,
    /// In stream order, and in some programs as often as they launch.
    Pool,
}

/// What a call does. From `SyncGivenContext` on, the first parameter is what it does it to.
#[derive(Clone, Copy)]
pub(crate) enum Effect {
    Queue(Queues, StreamArgument),
    /// It records an event, which on the legacy stream makes the blocking streams wait for each other.
    Record(StreamArgument),
    /// It may queue something on any stream.
    QueueAnywhere,
    /// It adds a node to a graph that may take time and get no record.
    AddNode,
    /// It may wait for the GPU, and meanwhile hold up other threads' calls.
    HoldDriver,
    /// Its first parameter points to the address or handle that it gives, and the size follows.
    Allocate(Heap),
    /// Its first parameter is that address or handle.
    Free(Heap),
    SyncEvent,
    /// It waits for the current context.
    SyncContext,
    SyncGivenContext,
    SyncStream,
    /// Its flags are at this byte offset.
    CreateStream(u8),
    Instantiate,
    /// The executable takes on the parameters of the graph that is the second parameter.
    UpdateExec,
    /// Part of the executable is replaced.
    EditExec,
    DestroyExec,
    BeginCapture,
    EndCapture,
    DestroyStream,
    DestroyContext,
    DestroyGreenContext,
    ResetDevice,
    ReleaseDevice,
}

impl Effect {
    #[inline]
    pub(crate) fn is_on_a_pool(self) -> bool {
        matches!(self, Allocate(Heap::Pool) | Free(Heap::Pool))
    }

    #[inline]
    pub(crate) fn holds_driver(self) -> bool {
        matches!(self, HoldDriver | Free(Heap::Context))
    }
}

#[derive(Clone, Copy)]
pub(super) struct WatchedCall {
    pub(super) effect: Effect,
    /// A `_ptsz` or `_ptds` twin, in which a null stream is the per-thread stream.
    pub(super) per_thread: bool,
}

/// Each row is a name, its callback id, its twin's id if it has one, and its effect.
macro_rules! by_callback_id {
    ($($name:ident $id:literal $($twin:literal)? => $effect:expr;)*) => {{
        let mut calls = [None; IDS];
        $(
            let effect = $effect;
            calls[$id] = Some(WatchedCall { effect, per_thread: false });
            $(calls[$twin] = Some(WatchedCall { effect, per_thread: true });)?
        )*
        calls
    }};
}

pub(super) const IDS: usize = 848;

pub(super) static WATCHED_CALLS: [Option<WatchedCall>; IDS] = by_callback_id! {
    cuLaunchKernel 307 442 => Queue(Kernel, At(40));
    cuLaunchKernelEx 652 653 => Queue(Kernel, InConfig);
    cuLaunchCooperativeKernel 477 478 => Queue(Cooperative, At(40));
    cuLaunch 115 => Queue(Kernel, Implicit);
    cuLaunchGrid 116 => Queue(Kernel, Implicit);
    cuLaunchGridAsync 117 => Queue(Kernel, At(16));

    cuMemsetD8Async 216 428 => Queue(Transfer, At(24));
    cuMemsetD16Async 218 429 => Queue(Transfer, At(24));
    cuMemsetD32Async 220 430 => Queue(Transfer, At(24));
    cuMemsetD2D8Async 222 431 => Queue(Transfer, At(40));
    cuMemsetD2D16Async 224 432 => Queue(Transfer, At(40));
    cuMemsetD2D32Async 226 433 => Queue(Transfer, At(40));
    cuMemsetD8_v2 249 411 => Queue(Transfer, Implicit);
    cuMemsetD16_v2 250 412 => Queue(Transfer, Implicit);
    cuMemsetD32_v2 251 413 => Queue(Transfer, Implicit);
    cuMemsetD2D8_v2 252 414 => Queue(Transfer, Implicit);
    cuMemsetD2D16_v2 253 415 => Queue(Transfer, Implicit);
    cuMemsetD2D32_v2 254 416 => Queue(Transfer, Implicit);
    cuMemcpyHtoD_v2 276 397 => Queue(Transfer, Implicit);
    cuMemcpyHtoDAsync_v2 277 421 => Queue(Transfer, At(24));
    cuMemcpyDtoH_v2 278 398 => Queue(Transfer, Implicit);
    cuMemcpyDtoHAsync_v2 279 422 => Queue(Transfer, At(24));
    cuMemcpyDtoD_v2 280 399 => Queue(Transfer, Implicit);
    cuMemcpyDtoDAsync_v2 281 423 => Queue(Transfer, At(24));
    cuMemcpyAtoH_v2 282 403 => Queue(Transfer, Implicit);
    cuMemcpyAtoHAsync_v2 283 420 => Queue(Transfer, At(32));
    cuMemcpyAtoD_v2 284 401 => Queue(Transfer, Implicit);
    cuMemcpyDtoA_v2 285 400 => Queue(Transfer, Implicit);
    cuMemcpyAtoA_v2 286 404 => Queue(Transfer, Implicit);
    cuMemcpy2D_v2 287 405 => Queue(Transfer, Implicit);
    cuMemcpy2DUnaligned_v2 288 406 => Queue(Transfer, Implicit);
    cuMemcpy2DAsync_v2 289 424 => Queue(Transfer, At(8));
    cuMemcpy3D_v2 290 407 => Queue(Transfer, Implicit);
    cuMemcpy3DAsync_v2 291 425 => Queue(Transfer, At(8));
    cuMemcpyHtoA_v2 292 402 => Queue(Transfer, Implicit);
    cuMemcpyHtoAAsync_v2 293 419 => Queue(Transfer, At(32));
    cuMemcpy 305 408 => Queue(Transfer, Implicit);
    cuMemcpyAsync 306 418 => Queue(Transfer, At(24));
    cuMemcpyPeer 318 409 => Queue(Transfer, Implicit);
    cuMemcpyPeerAsync 319 426 => Queue(Transfer, At(40));
    cuMemcpy3DPeer 320 410 => Queue(Transfer, Implicit);
    cuMemcpy3DPeerAsync 321 427 => Queue(Transfer, At(8));
    cuMemcpyWithAttributesAsync 837 838 => Queue(Transfer, At(32));
    cuMemcpy3DWithAttributesAsync 839 840 => Queue(Transfer, At(16));

    cuGraphLaunch 514 515 => Queue(Graph, At(8));
    cuMemcpyBatchAsync 776 777 => Queue(Batch, At(64));
    cuMemcpy3DBatchAsync 778 779 => Queue(Batch, At(32));
    cuMemcpyBatchAsync_v2 796 797 => Queue(Batch, At(56));
    cuMemcpy3DBatchAsync_v2 798 799 => Queue(Batch, At(24));

    cuLaunchHostFunc 527 528 => Queue(Unrecorded, At(0));
    cuLaunchHostFunc_v2 831 832 => Queue(Unrecorded, At(0));
    cuStreamAddCallback 346 437 => Queue(Unrecorded, At(0));
    cuMemPrefetchAsync 467 468 => Queue(Unrecorded, At(24));
    cuMemPrefetchAsync_v2 716 717 => Queue(Unrecorded, At(32));
    cuMemPrefetchBatchAsync 784 785 => Queue(Unrecorded, At(56));
    cuMemDiscardBatchAsync 789 790 => Queue(Unrecorded, At(32));
    cuMemDiscardAndPrefetchBatchAsync 791 792 => Queue(Unrecorded, At(56));
    cuMemBatchDecompressAsync 761 762 => Queue(Unrecorded, At(32));

    cuStreamWaitEvent 295 436 => Queue(Ordering, At(0));
    cuStreamWaitValue32 458 459 => Queue(Ordering, At(0));
    cuStreamWaitValue32_v2 659 660 => Queue(Ordering, At(0));
    cuStreamWaitValue64 473 474 => Queue(Ordering, At(0));
    cuStreamWaitValue64_v2 661 662 => Queue(Ordering, At(0));
    cuStreamWriteValue32 460 461 => Queue(Ordering, At(0));
    cuStreamWriteValue32_v2 663 664 => Queue(Ordering, At(0));
    cuStreamWriteValue64 475 476 => Queue(Ordering, At(0));
    cuStreamWriteValue64_v2 665 666 => Queue(Ordering, At(0));
    cuStreamBatchMemOp 462 463 => Queue(Ordering, At(0));
    cuStreamBatchMemOp_v2 667 668 => Queue(Ordering, At(0));
    cuWaitExternalSemaphoresAsync 492 493 => Queue(Ordering, At(24));
    cuSignalExternalSemaphoresAsync 490 491 => Queue(Ordering, At(24));
    cuMemMapArrayAsync 584 585 => Queue(Ordering, At(16));
    cuStreamAttachMemAsync 377 438 => Queue(Ordering, At(0));
    cuGraphUpload 580 581 => Queue(Ordering, At(8));
    cuGraphicsMapResources 133 443 => Queue(Ordering, At(16));
    cuGraphicsUnmapResources 134 444 => Queue(Ordering, At(16));
    cuGLMapBufferObjectAsync_v2 270 445 => Queue(Ordering, At(24));
    cuGLUnmapBufferObjectAsync 185 => Queue(Ordering, At(8));

    cuEventRecord 119 441 => Record(At(8));
    cuEventRecordWithFlags 587 588 => Record(At(8));
    cuCtxWaitEvent 756 => QueueAnywhere;
    cuGreenCtxWaitEvent 750 => QueueAnywhere;
    cuLaunchCooperativeKernelMultiDevice 480 => QueueAnywhere;
    cuEGLStreamConsumerAcquireFrame 395 => QueueAnywhere;
    cuEGLStreamConsumerReleaseFrame 396 => QueueAnywhere;
    cuEGLStreamProducerPresentFrame 448 => QueueAnywhere;
    cuEGLStreamProducerReturnFrame 453 => QueueAnywhere;

    cuStreamSynchronize 126 440 => SyncStream;
    cuCtxSynchronize 17 => SyncContext;
    cuCtxSynchronize_v2 800 => SyncGivenContext;
    cuEventSynchronize 121 => SyncEvent;
    cuMemFreeHost 38 => HoldDriver;
    cuMemHostUnregister 302 => HoldDriver;
    cuArrayDestroy 89 => HoldDriver;
    cuModuleLoad 18 => HoldDriver;
    cuModuleLoadData 19 => HoldDriver;
    cuModuleLoadDataEx 20 => HoldDriver;
    cuModuleLoadFatBinary 21 => HoldDriver;
    cuModuleUnload 22 => HoldDriver;
    cuLibraryLoadData 678 => HoldDriver;
    cuLibraryLoadFromFile 679 => HoldDriver;
    cuLibraryUnload 680 => HoldDriver;

    cuMemAlloc_v2 243 => Allocate(Heap::Context);
    cuMemAllocManaged 371 => Allocate(Heap::Context);
    cuMemAllocPitch_v2 244 => Allocate(Heap::Pitched);
    cuMemCreate 549 => Allocate(Heap::Physical);
    cuMemAllocAsync 598 599 => Allocate(Heap::Pool);
    cuMemAllocFromPoolAsync 611 612 => Allocate(Heap::Pool);
    cuMemFree_v2 245 => Free(Heap::Context);
    cuMemRelease 550 => Free(Heap::Physical);
    cuMemFreeAsync 600 601 => Free(Heap::Pool);

    cuGraphAddNode 712 => AddNode;
    cuGraphAddNode_v2 723 => AddNode;
    cuGraphAddHostNode 530 => AddNode;
    cuGraphAddEventWaitNode 590 => AddNode;
    cuGraphAddExternalSemaphoresWaitNode 621 => AddNode;
    cuGraphAddBatchMemOpNode 669 => AddNode;
    cuGraphInstantiate 513 => Instantiate;
    cuGraphInstantiate_v2 578 => Instantiate;
    cuGraphInstantiateWithFlags 643 => Instantiate;
    cuGraphInstantiateWithParams 656 657 => Instantiate;
    cuGraphExecUpdate 561 => UpdateExec;
    cuGraphExecUpdate_v2 696 => UpdateExec;
    cuGraphExecChildGraphNodeSetParams 586 => EditExec;
    cuGraphExecDestroy 516 => DestroyExec;

    cuStreamCreate 124 => CreateStream(8);
    cuStreamCreateWithPriority 367 => CreateStream(8);
    cuGreenCtxStreamCreate 758 => CreateStream(16);
    cuStreamBeginCapture 495 496 => BeginCapture;
    cuStreamBeginCapture_v2 539 540 => BeginCapture;
    cuStreamBeginCaptureToGraph 720 721 => BeginCapture;
    cuStreamBeginRecaptureToGraph 846 847 => BeginCapture;
    cuStreamEndCapture 497 498 => EndCapture;
    cuStreamDestroy 127 => DestroyStream;
    cuStreamDestroy_v2 326 => DestroyStream;
    cuCtxDestroy 11 => DestroyContext;
    cuCtxDestroy_v2 322 => DestroyContext;
    cuGreenCtxDestroy 744 => DestroyGreenContext;
    cuDevicePrimaryCtxRelease 387 => ReleaseDevice;
    cuDevicePrimaryCtxRelease_v2 544 => ReleaseDevice;
    cuDevicePrimaryCtxReset 389 => ResetDevice;
    cuDevicePrimaryCtxReset_v2 545 => ResetDevice;
};
