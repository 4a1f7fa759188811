//! A shard's share of the archive-wide counts behind tf-idf (thesis, eq. 27).

use reeltrace_proto::{ShardListRequest, WordCounts};

use crate::error::Result;
use crate::segment::count_frames;
use crate::store::{Partitions, Store, Use};

pub fn count_words(store: &Store, request: &ShardListRequest) -> Result<WordCounts> {
    let (view, wanted) = (store.view(), Partitions::new(&request.partitions)?);
    view.check(&request.fence, wanted.iter(), Use::Read)?;
    let words = Vec::from_iter(0..store.method()?.words());
    let mut sums = WordCounts { frames: 0, frames_with_word: vec![0; words.len()] };
    for segment in view.segments()? {
        let counts = segment.counting(&wanted);
        let pieces = segment.table.pieces.iter().zip(&counts).filter(|(_, counts)| **counts);
        sums.frames += pieces.map(|(piece, _)| u64::from(piece.frames)).sum::<u64>();
        if !counts.contains(&false) && segment.table.frames_with_word.len() == words.len() {
            let known = &segment.table.frames_with_word;
            sums.frames_with_word.iter_mut().zip(known).for_each(|(sum, &frames)| *sum += u64::from(frames));
        } else if counts.contains(&true) {
            view.lists(&segment, &words, |lists, _| {
                for &(word, list) in lists {
                    let frames = list.postings().map(|it| it.frame).filter(|it| counts.get(it.piece()) == Some(&true));
                    sums.frames_with_word[word as usize] += u64::from(count_frames(frames));
                }
            })?;
        }
    }
    Ok(sums)
}
