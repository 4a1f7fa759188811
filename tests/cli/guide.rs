//! The guide's commands, as a reader would type them.

use crate::support::*;

/// Digits may differ by a frame.
fn shape(text: &str) -> String {
    text.replace(|letter: char| letter.is_ascii_digit(), "0")
}

#[test]
fn the_guide_prints_what_it_says() {
    let studio = Studio::new();
    studio.film("film.mp4", &[Handheld(1).part(0, 20)]);
    let blocks = include_str!("../../docs/guide.md").split("```").filter_map(|block| block.strip_prefix("console\n"));
    let (commands, printed): (Vec<&str>, Vec<&str>) = blocks.flat_map(str::lines).partition(|it| it.starts_with("$ "));
    let commands: String = commands.iter().map(|command| format!("{}\n", &command[2..])).collect();
    let Some(ended) = studio.run_apart(&commands) else { return };
    let stdout = ended.expect(0).stdout;
    let mut lines = stdout.lines().map(shape);
    assert!(printed.len() > 5);
    for expected in printed {
        assert!(lines.any(|line| line == shape(expected)), "{expected:?} is not in its place in:\n{stdout}");
    }
}
