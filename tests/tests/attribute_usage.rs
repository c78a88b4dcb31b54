//! Runs the odd usage in `ui/pass`, and puts it before the workspace's pedantic lints.

#[path = "../ui/pass/containers.rs"]
mod containers;
#[path = "../ui/pass/drop_order.rs"]
mod drop_order;
#[path = "../ui/pass/functions.rs"]
mod functions;
#[path = "../ui/pass/futures.rs"]
mod futures;

#[test]
fn odd_functions_work() {
    functions::main();
}

#[test]
fn odd_containers_work() {
    containers::main();
}

#[test]
fn odd_futures_work() {
    futures::main();
}

#[test]
fn drop_order_is_unchanged() {
    drop_order::main();
}
