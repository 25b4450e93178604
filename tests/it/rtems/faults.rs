//! Captures on RTEMS, and the report of an exception.

use serde_json::json;

use super::Rtems;
use crate::support::{Running, events};

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX"]
fn a_bad_pointer_is_null_in_a_capture_and_then_has_its_line_reported() {
    let rtems = Rtems::uniprocessor();
    rtems.compile_programs(&["rtems/fault.c"]);
    for via in ["wrap", "patch"] {
        let flags = ["--capture", "read_sensor(*sensor)", "--via", via];
        rtems.link(&flags, &["fault.o"]).succeeds();
        let said = rtems.run().outcome().stderr;
        for part in ["misaligned access at ", " in `read_sensor` (", "fault.c:6)"] {
            assert!(said.contains(part), "{said}");
        }
        let events = events(&rtems.path("app.tld"));
        let captured = events
            .iter()
            .filter_map(|event| event.pointer("/captured/*sensor"));
        assert_eq!(json!(Vec::from_iter(captured)), json!([5, 6, null]));
    }
}
