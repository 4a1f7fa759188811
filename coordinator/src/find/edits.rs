//! Says what was done to a reference to make a copy.

use reeltrace_proto::Edits;

use crate::verify::Run;

pub fn edits(run: &Run) -> Edits {
    let [query, reference] = [run.query_shape, run.reference_shape];
    Edits {
        mirrored: run.transform.is_mirrored(),
        speed: (!run.is_still).then_some(run.line.speed as f32),
        rotation_degrees: run.transform.turn().to_degrees(),
        query_region: Some(run.transform.region(reference, query)),
        reference_region: Some(run.transform.inverse().region(query, reference)),
    }
}
