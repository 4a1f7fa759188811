//! The papers' recipes, from the command line.

use crate::support::*;

/// Four films in `archive`, and in `queries` a plain copy, a mirrored one and something else.
pub fn studio_with_queries() -> Studio {
    let studio = Studio::new();
    (1..=4).for_each(|film| studio.film(&format!("archive/{film}.mp4"), &[Handheld(film).part(0, 8)]));
    studio.film("queries/copy.mp4", &[Handheld(9).part(0, 2), Handheld(2).part(3, 7)]);
    studio.film("queries/other.mp4", &[Handheld(8).part(0, 4)]);
    studio.ffmpeg("-ss 1 -t 4 -i archive/3.mp4 -vf hflip", "queries/mirrored.mp4");
    studio
}

#[test]
fn each_family_trains_by_itself_and_finds_a_copy_and_flip_sift_a_mirrored_one_too() {
    let studio = studio_with_queries();
    let copy = ("2.mp4", [1.5, 5.5, 2.5, 6.5]);
    for recipe in ["fsift+he+twgc+vgbs", "opponent+pq+twgc", "surf+bow+twgc+vgbs", "hog+he+stwgc"] {
        studio
            .run(&format!("add archive --index {recipe} --recipe {recipe}"))
            .expect(0)
            .tells("Training one on 4 files");
        assert_copies(&studio.find(&format!("queries/copy.mp4 queries/other.mp4 --index {recipe}")), &[copy], 0.7);
    }
    let rows = studio.find("queries/mirrored.mp4 --index fsift+he+twgc+vgbs");
    assert_copies(&rows, &[("3.mp4", [0.0, 3.5, 1.0, 4.5])], 0.7);
    assert!(rows[0]["mirrored"].is_null() && number(&rows[0], "ratio") >= 2.0);

    studio.run("add archive --index saliency --recipe saliency").expect(0).tells("It has 65 words");
    let rows = studio.run("find queries/copy.mp4 --index saliency --explain --format jsonl").rows();
    let best = rows.iter().max_by(|a, b| number(a, "score").total_cmp(&number(b, "score"))).unwrap();
    assert_eq!(file_name(best, "ref_id"), "2.mp4");
}

#[test]
fn the_literal_rule_rejects_twins_and_one_vocabulary_serves_all_recipes_of_its_feature() {
    let studio = studio_with_queries();
    studio.run("train archive --recipe surf+bow+swgc --words 500 --output surf.words").expect(0).tells("Wrote 500");
    let options = "--recipe surf+he+twgc --vocabulary surf.words";
    studio.run(&format!("add archive {options}")).expect(0);
    studio.run(&format!("extract archive/2.mp4 {options} --output twin.reelsig")).expect(0);
    studio.run("find queries/copy.mp4 --report evidence.html --edl uses.edl").expect(0);
    studio.run("add twin.reelsig").expect(0);
    studio.run("find queries/copy.mp4 --explain").expect(1).prints("less than twice the runner-up");
    assert_eq!(studio.find("queries/copy.mp4 --exclude twin.reelsig").len(), 1);
    studio.run("duplicates").expect(0).prints("twin.reelsig");

    studio.run("add queries --recipe sift+he+twgc").expect(2).tells("the index was made with surf+he+twgc");
    studio.run("add queries --index new --vocabulary surf.words").expect(2).tells("made for surf");
    studio.run("add twin.reelsig --index new --recipe surf+he+twgc").expect(2).tells("give --vocabulary");
    studio.run("monitor queries/copy.mp4").expect(2).tells("needs the default recipe");
}

#[test]
fn recipes_are_listed_and_a_wrong_one_gets_the_choices() {
    let studio = Studio::new();
    studio.run("recipes").expect(0).prints("\n  mbh+pq+stwgc\n").prints("saliency");
    studio.run("add . --recipe sift+he+stwgc").expect(2).tells("stwgc does not go").tells("hog|mbh + bow|he|pq");
}
