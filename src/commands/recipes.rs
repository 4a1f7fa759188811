use std::io::Write;

use anyhow::Result;
use reeltrace_signature::recipe::Parts;

use crate::Outcome;

const PARTS: &str = "\
The recipe `default` is the most accurate and the fastest. The others are methods of two papers, as those describe them.
They report at most what the papers' rules allow, and do not tell how a copy was changed.

Özkan 2014: FEATURE+QUANTIZER+GEOMETRY, such as fsift+he+twgc+vgbs, its best
  sift, opponent, fsift, surf     SIFT, in opponent colours, or flip-invariant; SURF
  hog, mbh                        dense trajectories, by their gradients or their motion boundaries
  bow, he, pq                     words alone; with Hamming embedding; with product quantization
  swgc, twgc, wgc                 agreement in scale; in scale and translation; in scale and turn
  stwgc                           the same for trajectories, which may also go without
  vgbs                            also compare where each point's neighbours are
Ren, Moeslund, Tang and Ramampiaro 2013:
  saliency                        65 words, of which each query uses its salient ones
  saliency+tfidf                  its baseline on all words
  sift+he+wgc+hard+tight+nearest  its other baseline

Further terms:
  nearest, nearest40              decide by each frame's 4, or 40, nearest frames
  hard                            a match under the limit of he or pq counts whole
  tight                           he matches within 9 bits, not 21
  noidf                           no tf-idf
  rawtf                           each posting has its word's whole term frequency, however few points the frame has
  angles8                         8 steps of direction, not steps of 8 degrees
  veto                            one distant part of a pq code voids the match
  printed                         the variance test of stwgc as the thesis prints it
  unfiltered, strict              saliency keeps all frames, or only those near a salient word's peak

The thesis's 60 combinations:";

pub fn run() -> Result<Outcome> {
    let mut out = std::io::stdout().lock();
    writeln!(out, "{PARTS}")?;
    Parts::of_thesis().try_for_each(|parts| writeln!(out, "  {parts}"))?;
    Ok(Outcome::Done)
}
