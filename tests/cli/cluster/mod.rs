//! The roles as processes of the real binary, with a real etcd.

mod backup;
mod faults;
mod ingest;
mod monitoring;
mod notes;
mod quorum;
mod removal;
mod replicas;
mod requests;
mod rollback;
mod sandbox;
mod scaling;
mod security;

use crate::support::*;

/// Short films, each under several names, in `archive/` and in the embedded index; and `query.mp4`, which copies a
/// part of every film.
fn studio_with_twins(films: u64, names: usize) -> Studio {
    let studio = Studio::new();
    for film in 1..=films {
        studio.film_as("film.mp4", &[Handheld(film).part(0, 6)], (256, 144, 10));
        (0..names).for_each(|name| studio.write(&format!("archive/{film}-{name}.mp4"), studio.read("film.mp4")));
    }
    studio.film_as("query.mp4", &Vec::from_iter((1..=films).map(|film| Handheld(film).part(2, 5))), (256, 144, 10));
    studio.run("add archive").expect(0);
    assert_eq!(studio.find("query.mp4").len(), films as usize * names);
    studio
}
